/// The memory that the program has mapped for itself. A reference there keeps a `malloc` block alive.
module dubsan.gc.roots.mappings;

import core.sys.posix.sys.mman : MAP_FAILED;
import dubsan.gc.roots.lock;
import dubsan.platform.hook;
import dubsan.platform.linux : eachResidentPage;
import dubsan.platform.cpu : framePointer, returnAddressIn, withoutSignature;
import dubsan.support.buffer;
import dubsan.support.names : callerAt, isRuntimes;

nothrow:

/// Visits a copy of each page that is in use.
void eachMappedPage(scope Visit visit)
{
    foreach (mapping; mappings[]) eachResidentPage(mapping.from, mapping.to, visit);
}

@nogc:

void watchMappings() { redirectEverywhere!(dubsan.gc.roots.mappings); }

/// `rootsLock` must be held.
void forgetMapping(const void* start, size_t size)
{
    const from = cast(size_t) start, to = from + roundUp(size, pageSize);
    foreach_reverse (i; 0 .. mappings.length)
    {
        const old = mappings[][i];
        if (old.to <= from || to <= old.from) continue;
        const last = mappings.pop();
        if (i < mappings.length) mappings[][i] = last;
        if (old.from < from) mappings.push(Mapping(old.from, from));
        if (to < old.to) mappings.push(Mapping(to, old.to));
    }
}

extern (C)
{
    static foreach (name; ["__wrap_mmap", "__wrap_mmap64"])
        mixin(`void* `, name, `(void* hint, size_t size, int protection, int flags, int file, long offset)
        {
            return noted(original!`, name, `(hint, size, protection, flags, file, offset), size, returnAddressIn(framePointer));
        }`);

    void* __wrap_mremap(void* old, size_t oldSize, size_t size, int flags, void* hint)
    {
        rootsLock.take();
        auto start = original!__wrap_mremap(old, oldSize, size, flags, hint);
        if (start !is MAP_FAILED) forgetMapping(old, oldSize);
        rootsLock.release();
        return noted(start, size, returnAddressIn(framePointer));
    }
}

private:

struct Mapping { size_t from, to; }

/// Guarded by `rootsLock`.
__gshared Buffer!Mapping mappings;

/// druntime's mappings are the GC's pools and the fibers' stacks, of which only the live part is a root.
void* noted(void* start, size_t size, size_t returnAddress)
{
    if (start is MAP_FAILED || worldIsStopped || callerAt(returnAddress.withoutSignature).isRuntimes) return start;
    rootsLock.take();
    forgetMapping(start, size); // MAP_FIXED replaces what was there
    mappings.push(Mapping(cast(size_t) start, cast(size_t) start + roundUp(size, pageSize)));
    rootsLock.release();
    return start;
}
