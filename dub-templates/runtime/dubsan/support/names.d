/// Names the function at a code address, from the symbol table of the file that it was loaded from.
module dubsan.support.names;

import dubsan.platform.objects : locationOf;
import dubsan.platform.symbols;
import dubsan.support.lock;
import dubsan.support.table;
import dubsan.support.text;

nothrow @nogc:

/// A function of the running program. Its name is mangled, and empty if it is not known.
struct Function
{
    const(char)[] name;
    const(void)[] code;
}

/**
 * The function that `address` is in. `dladdr` will not do: it knows only exported names, and waits for a lock that a
 * thread inside `malloc` may hold. The world must be running.
 */
Function functionAt(const void* address)
{
    lock.take();
    auto known = functions.find(address);
    const found = known ? *known : *functions.add(address, lookUp(address));
    lock.release();
    return found;
}

/// The name of the function that `returnAddress` is in.
const(char)[] callerAt(size_t returnAddress) { return functionAt(cast(void*) returnAddress - 1).name; }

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

/// At most how many words the D function with this mangled name returns in registers.
uint resultWords(const char[] name)
{
    // The name ends in a `Z` and the return type, but a returned function type ends in the same way.
    if (name.length < 2 || name[$ - 2] != 'Z') return returnsPointer(name) ? 1 : 2;
    bool isInReturnType;
    foreach (index, letter; name)
    {
        const startsFunctionType = letter == 'D' || letter == 'F' || letter == 'U';
        if (isInReturnType && (startsFunctionType || letter == 'G' || letter == 'H' || letter == 'Q' && name[index - 1] != 'Z')) return 2;
        isInReturnType = letter == 'Z' || isInReturnType && "AOPNgxy".contains((&letter)[0 .. 1]);
    }
    if (name[$ - 1] == 'v') return 0;
    return "bghstiklmfdeauw".contains(name[$ - 1 .. $]) ? 1 : 2;
}

@("tells a result's size only where the name leaves no doubt") unittest
{
    static struct Example
    {
        void nothing(void delegate()) {}
        size_t word() { return 0; }
        int[] slice() { return null; }
        void delegate() closure() { return null; }
        void function()[] table() { return null; }
        Function* pointer(int[]) { return null; }
        const(Object) instance() { return null; }
        Object[] pointers(Example* function()) { return null; }
        Example* delegate() maker() { return null; }
        Object[] again(Object[] same, Object function()) { return null; }
        Object[] variadic(Object function(), int[]...) { return null; }
    }

    assert(resultWords(Example.nothing.mangleof) == 0 && resultWords(Example.word.mangleof) == 1);
    assert(resultWords(Example.slice.mangleof) == 2 && resultWords(Example.closure.mangleof) == 2);
    assert(resultWords(Example.table.mangleof) == 2);
    assert(resultWords(Example.pointer.mangleof) == 1 && resultWords(Example.instance.mangleof) == 1);
    assert(resultWords(Example.pointers.mangleof) == 2 && resultWords(Example.maker.mangleof) == 2);
    assert(resultWords(Example.again.mangleof) == 2 && resultWords(Example.variadic.mangleof) == 2);
}

private:

__gshared
{
    Lock lock;
    Table!Function functions;
    Table!SymbolTable files; // by the address that each was loaded at
}

/// Whether the function surely returns a pointer or a class reference. Its return type follows one of the letters that
/// can end a list of parameters. So it does if such a type follows one of them, and no wider type follows any.
bool returnsPointer(const char[] name)
{
    bool isPossible;
    foreach (index, letter; name)
    {
        if (letter < 'X' || letter > 'Z') continue;
        auto type = name[index + 1 .. $];
        while (type.length && "NOgxy".contains(type[0 .. 1])) type = type[1 .. $]; // its qualifiers
        if (!type.length) continue;
        // A `Q` that does not end the name is a part of a template's name. One that does stands for an earlier type.
        enum longestReference = 5;
        if (type[0] == 'Q' ? type.length <= longestReference : "ADEGHSz".contains(type[0 .. 1])) return false;
        isPossible |= type[0] == 'P' || type[0] == 'C';
    }
    return isPossible && name.length > 2 && name[0 .. 2] == "_D";
}

Function lookUp(const void* code)
{
    const location = locationOf(code);
    if (!location.offset) return Function.init;
    const base = code - location.offset;
    auto file = files.find(base);
    if (!file) file = files.add(base, SymbolTable(location.path));
    const symbol = file.functionAt(location.offset);
    return Function(symbol.name, (base + symbol.offset)[0 .. symbol.size]);
}
