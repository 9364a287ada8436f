/// Names the function at a code address, from the symbol table of the file that it was loaded from.
module dubsan.support.names;

import dubsan.platform.objects : locationOf;
import dubsan.platform.symbols;
import dubsan.support.lock;
import dubsan.support.table;
import dubsan.support.text;

nothrow @nogc:

/**
 * The mangled name of the function that `returnAddress` is in, or an empty one. `dladdr` will not do: it knows
 * only exported names, and waits for a lock that a thread inside `malloc` may hold. The world must be running.
 */
const(char)[] callerAt(size_t returnAddress)
{
    const call = cast(void*) returnAddress - 1;
    lock.take();
    auto known = names.find(call);
    const name = known ? *known : *names.add(call, lookUp(call));
    lock.release();
    return name;
}

/// Whether `name` is druntime's or ours.
bool isRuntimes(const char[] name)
{
    static immutable string[4] packages = ["_D4core", "_D2rt", "_D3gcc", "_D6dubsan"];
    foreach (prefix; packages)
        if (name.startsWith(prefix)) return true;
    return false;
}

/// C functions are passed over, as the allocator and its hooks are among them.
bool isUsers(const char[] name) { return name.startsWith("_D") && !name.startsWith("_D3std") && !isRuntimes(name); }

private:

__gshared
{
    Lock lock;
    Table!(const(char)[]) names;
    Table!(const(void)*) images; // by the address that each file was loaded at
}

const(char)[] lookUp(const void* code)
{
    const location = locationOf(code);
    if (!location.offset) return null;
    const base = code - location.offset;
    auto known = images.find(base);
    const image = known ? *known : *images.add(base, mapObjectFile(location.path));
    return image ? functionAt(image, location.offset) : null;
}
