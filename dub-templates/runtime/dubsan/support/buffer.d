/// Arrays and records in mapped memory, for code that may use neither `malloc` nor the collector.
module dubsan.support.buffer;

public import dubsan.platform.memory : lowestAddress, map, pageSize, roundUp, unmap;

/// Is given each of several stretches of memory in turn.
alias Visit = void delegate(const(void)[] memory) nothrow;

nothrow @nogc:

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
