/// The memory that the program has mapped for itself. A reference there keeps a `malloc` block alive.
module dubsan.heap.leaks.mappings;

import core.sys.posix.fcntl : O_RDONLY, open;
import core.sys.posix.sys.mman : MAP_FAILED;
import core.sys.posix.unistd : close, pread;
import dubsan.common.hook;
import dubsan.heap.gc.roots : rootsLock, Visit, worldIsStopped;
import dubsan.heap.leaks.names : callerAt;
import dubsan.heap.leaks.phobos : isRuntimes;
import dubsan.heap.support.mapped;
import dubsan.heap.traces.walk : framePointer;

nothrow:

/// Visits a copy of each page that is in use. The program may have protected it, or shortened the file behind it.
void eachMappedPage(scope Visit visit)
{
    if (!mappings.length) return;
    __gshared ubyte[] copy;
    if (!copy) copy = map!ubyte(pageSize);
    const memory = open("/proc/self/mem", O_RDONLY);
    ubyte[1024] resident = void;
    foreach (mapping; mappings[])
        for (auto from = mapping.from; from < mapping.to; from += resident.length * pageSize)
        {
            const left = (mapping.to - from) / pageSize, pages = left < resident.length ? left : resident.length;
            if (mincore(from, pages * pageSize, resident.ptr)) continue;
            foreach (page; 0 .. pages)
                if (resident[page] & 1 && pread(memory, copy.ptr, pageSize, from + page * pageSize) == pageSize) visit(copy);
        }
    close(memory);
    copy[] = 0; // Valgrind takes this for a root too
}

@nogc:

void watchMappings() { redirectEverywhere!(dubsan.heap.leaks.mappings); }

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
            return noted(original!`, name, `(hint, size, protection, flags, file, offset), size, framePointer[1]);
        }`);

    void* __wrap_mremap(void* old, size_t oldSize, size_t size, int flags, void* hint)
    {
        rootsLock.take();
        auto start = original!__wrap_mremap(old, oldSize, size, flags, hint);
        if (start !is MAP_FAILED) forgetMapping(old, oldSize);
        rootsLock.release();
        return noted(start, size, framePointer[1]);
    }
}

private:

struct Mapping { size_t from, to; }

/// Guarded by `rootsLock`.
__gshared Buffer!Mapping mappings;

/// druntime's mappings are the GC's pools and the fibers' stacks, of which only the live part is a root.
void* noted(void* start, size_t size, size_t returnAddress)
{
    if (start is MAP_FAILED || worldIsStopped || callerAt(returnAddress).isRuntimes) return start;
    rootsLock.take();
    forgetMapping(start, size); // MAP_FIXED replaces what was there
    mappings.push(Mapping(cast(size_t) start, cast(size_t) start + roundUp(size, pageSize)));
    rootsLock.release();
    return start;
}

extern (C) int mincore(size_t start, size_t size, ubyte* resident);
