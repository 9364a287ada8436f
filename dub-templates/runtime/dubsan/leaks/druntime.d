/// Recognises the blocks that druntime loses by itself, which no change to a test could free.
module dubsan.leaks.druntime;

import dubsan.platform.objects;
import dubsan.support.buffer : Buffer;

nothrow @nogc:

/// Call before the others, and before stopping the world: a stopped thread may hold the loader's lock.
void noteLoadedSegments()
{
    segments.length = 0;
    foreach (ref object; LoadedObjects()) object.eachReadableSegment((segment) { segments.push(segment); });
}

/**
 * druntime throws most `Error`s from one static buffer, and overwrites the last one's stack trace. Under
 * `-preview=dip1008` it counts references to exceptions, and code built without that flag drops none.
 */
bool isDruntimesOwn(const void[] block)
{
    for (auto type = classOf(block); type; type = type.base)
    {
        if (type is typeid(Throwable)) return (cast(Throwable) block.ptr).refcount != 0;
        foreach (implemented; type.interfaces)
            if (implemented.classinfo is typeid(Throwable.TraceInfo).info) return true;
    }
    return false;
}

/// Whether `place` is in the code or static data of the program or a library.
bool isLoaded(const void* place)
{
    foreach (segment; segments[])
        if (cast(size_t)(place - segment.ptr) < segment.length) return true;
    return false;
}

private:

__gshared Buffer!(void[]) segments;

/// The class of the object in `block`, if it holds one.
TypeInfo_Class classOf(const void[] block)
{
    if (block.length < __traits(classInstanceSize, Object)) return null;
    auto methods = *cast(void***) block.ptr;
    if (!isStatic(methods) || !isStatic(methods[0])) return null;
    if (*cast(void**) methods[0] !is typeid(TypeInfo_Class).vtbl.ptr) return null;
    auto type = cast(TypeInfo_Class) methods[0];
    return type.initializer.length <= block.length ? type : null;
}

bool isStatic(const void* word) { return cast(size_t) word % size_t.sizeof == 0 && isLoaded(word); }
