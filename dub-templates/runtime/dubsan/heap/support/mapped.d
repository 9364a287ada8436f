/// Storage straight from the kernel. `malloc` is no use here: it is what we watch, and a thread that the
/// collector has stopped may hold its lock.
module dubsan.heap.support.mapped;

import core.stdc.stdio : perror;
import core.stdc.stdlib : abort;
import core.sys.posix.sys.mman;

nothrow @nogc:

enum size_t pageSize = 4096;

size_t roundUp(size_t size, size_t powerOfTwo) pure @safe
{
    return size + powerOfTwo - 1 & ~(powerOfTwo - 1);
}

/// Not `mmap`, which we wrap.
void* mapUnseen(size_t size, long protection, long flags, long file)
{
    enum mmapCall = 9;
    return cast(void*) syscall(mmapCall, null, size, protection, flags, file, 0L);
}

/// Room for `count` zeroed values.
T[] map(T)(size_t count)
{
    auto start = mapUnseen(count * T.sizeof, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1);
    if (start is MAP_FAILED)
    {
        perror("dub-sanitize: no memory left for the runtime's own tables");
        abort();
    }
    return (cast(T*) start)[0 .. count];
}

void unmap(void[] memory)
{
    enum munmapCall = 11; // not `munmap`, which we wrap
    if (memory.length) syscall(munmapCall, memory.ptr, memory.length);
}

/// Room for `count` zeroed values that is never given back. The caller holds a lock.
T* carve(T)(size_t count)
{
    __gshared T[] rest;
    enum chunk = 256 * 1024 / T.sizeof;
    if (rest.length < count) rest = map!T(count > chunk ? count : chunk);
    auto carved = rest.ptr;
    rest = rest[count .. $];
    return carved;
}

/// A growing array.
struct Buffer(T)
{
    T[] room;
    size_t length;

    T[] opIndex() { return room[0 .. length]; }
    T pop() { return room.ptr[--length]; }

    void push(T value)
    {
        if (length == room.length) reserve(1);
        room.ptr[length++] = value;
    }

    /// Makes room for `more` values. What is new is zero.
    void reserve(size_t more)
    {
        if (length + more <= room.length) return;
        auto old = room;
        room = map!T(roundUp((2 * length + more) * T.sizeof, pageSize) / T.sizeof);
        foreach (i; 0 .. length) room[i] = old[i];
        unmap(old);
    }
}

/// The whole words in `memory`, either end of which may be unaligned.
const(size_t)[] wordsIn(const void[] memory) pure
{
    const first = roundUp(cast(size_t) memory.ptr, size_t.sizeof), end = cast(size_t) memory.ptr + memory.length;
    return (cast(size_t*) first)[0 .. first < end ? (end - first) / size_t.sizeof : 0];
}

private extern (C) long syscall(long number, ...);
