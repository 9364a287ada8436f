/// Pages straight from the kernel. `malloc` is no use to the runtime: it is what we watch, and a thread that the
/// collector has stopped may hold its lock.
module dubsan.platform.memory;

import core.stdc.stdio : perror;
import core.stdc.stdlib : abort;
import core.sys.posix.sys.mman;
import dubsan.platform.system_calls;

nothrow @nogc:

/// The kernel's, which on arm64 may have 4, 16 or 64 KiB.
size_t pageSize() { return getpagesize(); }

/// No smaller number is an address.
enum size_t lowestAddress = 4096;

/// The `mmap` flag for memory that is not charged to the process until it is used.
enum mapNoReserve = 0x4000;

size_t roundUp(size_t size, size_t powerOfTwo) pure @safe { return size + powerOfTwo - 1 & ~(powerOfTwo - 1); }

/// `mmap` as a bare system call, which neither our wrappers nor a sanitizer's interceptors see.
void* mapUnseen(void* hint, size_t size, long protection, long flags, long file, long offset)
{
    return cast(void*) syscall(SystemCall.mmap, hint, size, protection, flags, file, offset);
}

/// Room for `count` zeroed values.
T[] map(T)(size_t count)
{
    auto start = mapUnseen(null, count * T.sizeof, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (start is MAP_FAILED)
    {
        perror("dub-sanitize: no memory left for the runtime's own tables");
        abort();
    }
    return (cast(T*) start)[0 .. count];
}

/// Gives back what `map` returned.
void unmap(void[] memory)
{
    if (memory.length) syscall(SystemCall.munmap, memory.ptr, memory.length);
}

/// Changes the protection of every page that `memory` touches. Returns whether the system allowed it.
bool protect(const void[] memory, int protection)
{
    auto first = pageOf(memory.ptr);
    return mprotect(first, memory.ptr + memory.length - first, protection) == 0;
}

bool isMapped(const void* address) { return msync(pageOf(address), pageSize, MS_ASYNC) == 0; }

void adviseHugePages(void[] memory)
{
    enum hugePages = 14; // MADV_HUGEPAGE
    madvise(memory.ptr, memory.length, hugePages);
}

private:

void* pageOf(const void* address) { return cast(void*)(cast(size_t) address & ~(pageSize - 1)); }

extern (C) int getpagesize();
extern (C) int madvise(void*, size_t, int);
