/**
 * Records where blocks are allocated and freed. A sanitizer's own quick unwinder follows frame pointers, which
 * druntime and most C libraries lack, so it never gets from them to the user's code. This one follows the
 * tables that exceptions use, and remembers what they say about each return address.
 */
module dubsan.platform.unwinder;

import core.atomic : cas;
import core.volatile : volatileLoad, volatileStore;
import dubsan.platform.cpu : callingFrame, StackFrame;
import dubsan.platform.eh_frame;
import dubsan.platform.memory : map;

nothrow @nogc:

/// Return addresses, innermost first.
struct Trace
{
    private size_t[36] frames = void;
    private size_t count;
    size_t hash;

    const(size_t)[] opIndex() const return nothrow @nogc { return frames[0 .. count]; }

    /// Fills in the caller's stack. May wait for the dynamic loader's lock.
    pragma(inline, false) void record() nothrow @nogc
    {
        auto frame = callingFrame();
        leave(frame);
        recordFrom(frame);
        volatileStore(&count, count); // keeps this frame in place, which a tail call would not
    }

    void clear() nothrow @nogc { count = hash = 0; }

    /// Whether the outermost calls may be missing.
    bool isFull() const nothrow @nogc { return count == frames.length; }

    /// Fills in the stack that starts with `frame`.
    void recordFrom(StackFrame frame) nothrow @nogc
    {
        size_t depth, mixed;
        while (depth < frames.length && frame.returnAddress)
        {
            frames.ptr[depth++] = frame.returnAddress;
            mixed = (mixed << 7 | mixed >> 57) + frame.returnAddress * 0x9E37_79B9_7F4A_7C15;
            if (!leave(frame)) break;
        }
        count = depth;
        hash = mixed;
    }
}

/// Turns `frame` into its caller's. Returns false, and leaves it, if the tables name none.
pragma(inline, true) bool leave(ref StackFrame frame)
{
    if (!known) known = map!KnownRule(knownSlots + probes).ptr; // before there is a second thread
    const address = frame.returnAddress, first = known[homeOf(address)], end = frame.top + largestFrame;
    enum usual = pack(Rule.usual);
    // This case stands apart, as a predicted branch does not wait for the look-up.
    if (first.address == address && first.rule == usual) return Rule.usual.leave(frame, end);
    return (first.address == address && first.rule ? unpack(first.rule) : ruleFor(address)).leave(frame, end);
}

private:

/// Each word is set only once, so threads can share them with no lock, in whatever order they come to see them.
struct KnownRule
{
    size_t address;
    ulong rule; /// packed, or 0 until it is known
}

__gshared KnownRule* known;
enum knownSlots = 1 << 16, probes = 8;

/// Each of a packed rule's three distances has this many bits, which limits the words in a frame.
enum distanceBits = 20, largestFrame = (1 << distanceBits) - 1;

size_t homeOf(size_t address) { return (address >> 3 ^ address >> 19) % knownSlots; }

ulong pack(Rule rule)
{
    return ((ulong(rule.words) << distanceBits | -rule.savedBase) << distanceBits | -rule.savedReturn) << 2 | rule.fromBase << 1 | 1;
}

Rule unpack(ulong packed)
{
    static int distance(ulong packed, uint index) { return packed >> 2 + index * distanceBits & largestFrame; }

    return Rule(distance(packed, 2), -distance(packed, 1), -distance(packed, 0), (packed & 2) != 0);
}

pragma(inline, false) Rule ruleFor(size_t address)
{
    foreach (ref slot; (known + homeOf(address))[0 .. probes])
    {
        if (!slot.address) cas(cast(shared) &slot.address, size_t(0), address);
        if (volatileLoad(&slot.address) != address) continue;
        if (const packed = volatileLoad(&slot.rule)) return unpack(packed);
        const rule = readRule(address);
        if (unpack(pack(rule)) == rule) volatileStore(&slot.rule, pack(rule));
        return rule;
    }
    return readRule(address);
}

@("agrees with the C library's unwinder, also through code without frame pointers") unittest
{
    import core.stdc.stdlib : qsort;
    import dubsan.platform.glibc : backtrace;

    static size_t comparisons;
    static extern (C) int compare(const void*, const void*) nothrow @nogc
    {
        void*[64] expected;
        const depth = backtrace(expected.ptr, expected.length);
        Trace trace = void;
        trace.record();
        assert(trace[].length > 4 && trace[].length <= depth);
        foreach (i; 1 .. trace[].length) assert(trace[][i] == cast(size_t) expected[i]);
        comparisons++;
        return 0;
    }

    int[3] values;
    qsort(values.ptr, values.length, int.sizeof, &compare);
    assert(comparisons >= 2); // the later ones use the rules that the first has read
}

@("stops at code that no table describes") unittest
{
    int local;
    assert(readRule(cast(size_t) &local) == Rule.last);
}
