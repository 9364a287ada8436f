/// Tells whose code runs when an object is finalized, from its type and the names of its destructors.
module dubsan.druntime.destructors;

import dubsan.platform.cpu : eachDirectCall;
import dubsan.support.lock;
import dubsan.support.names;
import dubsan.support.table;
import dubsan.support.text;

nothrow @nogc:

struct Destructor
{
    bool isUsers; /// some of it is the user's code
    bool mayUseGarbage; /// some of it is library code that looks at other garbage on purpose
    size_t inheritedSize; /// how much of the object belongs to a base class from druntime or Phobos
}

/// For a class, a struct, or an array of structs. The world must be running.
Destructor destructorOf(const TypeInfo type)
{
    if (!type) return Destructor.init;
    if (typeid(type) is typeid(TypeInfo_Class)) return destructorOfClass(cast(TypeInfo_Class) cast(void*) type);
    if (typeid(type) is typeid(TypeInfo_Struct))
    {
        Destructor found;
        addCode(found, (cast(TypeInfo_Struct) cast(void*) type).xdtor);
        return found;
    }
    if (auto qualified = cast(const TypeInfo_Const) type) return destructorOf(qualified.base);
    return destructorOf(type.next);
}

/// For the class instance at `object`, which may have been destroyed already.
Destructor destructorOfObject(const void* object)
{
    const methods = *cast(TypeInfo_Class**) object;
    if (!methods) return Destructor.init;
    auto found = destructorOfClass(methods[0]);
    found.mayUseGarbage |= hasMonitor(object);
    return found;
}

/// A monitor may have listeners for the object's end, which is how `std.signals` unhooks garbage from garbage.
bool hasMonitor(const void* object) { return (cast(void**) object)[1] !is null; }

private:

/// These free `malloc` memory, or call the destructor of what they hold.
static immutable string[5] harmless = [
    "_D3std5stdio4File", "_D3std9container5array", "_D3std8typecons__T10RefCounted", "_D3std8typecons__T14SafeRefCounted",
    "_D3std8typecons__T6scoped",
];

__gshared Lock lock;
__gshared Table!Destructor known; // by address

Destructor destructorOfClass(const TypeInfo_Class derived)
{
    Destructor found;
    for (auto type = cast() derived; type; type = type.base)
    {
        if (type.name.startsWith("std.") || type.name.startsWith("core.") || type.name.startsWith("object."))
        {
            found.inheritedSize = type.initializer.length;
            break;
        }
        addCode(found, type.destructor);
    }
    return found;
}

void addCode(ref Destructor total, const void* code)
{
    if (!code) return;
    lock.take();
    auto cached = known.find(code);
    const found = cached ? *cached : *known.add(code, examine(code, 0));
    lock.release();
    total.isUsers |= found.isUsers;
    total.mayUseGarbage |= found.mayUseGarbage;
}

/// The compiler writes functions that call the destructors of fields and elements. This looks through them.
Destructor examine(const void* address, uint depth)
{
    const it = functionAt(address);
    Destructor found;
    if (it.code.ptr !is address) return found;
    if (it.name.contains("11__fieldDtor") || it.name.contains("10__aggrDtor") || it.name.contains("11__ArrayDtor"))
    {
        if (depth < 16) eachDirectCall(it.code, (callee) {
            const part = examine(callee, depth + 1);
            found.isUsers |= part.isUsers;
            found.mayUseGarbage |= part.mayUseGarbage;
        });
    }
    else if (it.name.startsWith("_D3std"))
    {
        found.mayUseGarbage = true;
        foreach (prefix; harmless) found.mayUseGarbage &= !it.name.startsWith(prefix);
    }
    else found.isUsers = isUsers(it.name) || it.name.startsWith("_ZN");
    return found;
}
