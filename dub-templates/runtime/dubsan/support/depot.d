/// Stores stack traces.
module dubsan.support.depot;

public import dubsan.platform.unwinder : Trace;
import dubsan.support.buffer : Buffer;
import dubsan.support.table;

/// Keeps each distinct trace once, under a number. Its user guards it.
struct Depot
{
    private Table!uint numbers;
    private Buffer!size_t stored;

nothrow @nogc:
    uint keep(const ref Trace trace) { return keep(trace[], trace.hash); }

    /// `hash` must be the same for equal traces, and for no others.
    uint keep(const size_t[] frames, size_t hash)
    {
        auto key = cast(void*)(hash >> 1);
        if (auto number = numbers.find(key)) return *number;
        const number = cast(uint) stored.length;
        stored.push(frames.length);
        foreach (frame; frames) stored.push(frame);
        return *numbers.add(key, number);
    }

    const(size_t)[] opIndex(uint number) { return stored[][number + 1 .. $][0 .. stored[][number]]; }
}

