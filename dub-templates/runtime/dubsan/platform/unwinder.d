/**
 * Records where blocks are allocated and freed. A sanitizer's own quick unwinder follows frame pointers, which
 * druntime and most C libraries lack, so it never gets from them to the user's code. This one follows the
 * tables that exceptions use, and remembers what they say about each return address.
 */
module dubsan.platform.unwinder;

import core.volatile : volatileStore;
import dubsan.platform.eh_frame;
import dubsan.platform.memory : map;
import dubsan.platform.x86_64 : framePointer;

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
        auto own = framePointer();
        recordFrom(own + 2, cast(size_t*) *own);
        volatileStore(&count, count); // keeps this frame in place, which a tail call would not
    }

    void clear() nothrow @nogc { count = hash = 0; }

    /// Whether the outermost calls may be missing.
    bool isFull() const nothrow @nogc { return count == frames.length; }

    /// Fills in the stack of a function with this stack top and frame pointer. Its return address is just below `top`.
    void recordFrom(size_t* top, size_t* base) nothrow @nogc
    {
        if (!known) known = map!ulong(knownSlots + probes).ptr; // before there is a second thread
        size_t depth, mixed;
        while (depth < frames.length && top[-1])
        {
            const address = frames.ptr[depth++] = top[-1];
            mixed = (mixed << 7 | mixed >> 57) + address * 0x9E37_79B9_7F4A_7C15;
            const first = known[homeOf(address)];
            size_t* caller = base + 2;
            if (first == pack(address, Rule.usual)) // apart, as a predicted branch does not wait for the look-up
            {
                if (!plausible(top, caller)) break;
                base = cast(size_t*) *base;
            }
            else
            {
                const rule = first >> ruleBits == address ? unpack(first) : ruleFor(address);
                caller = (rule.fromBase ? base : top) + rule.words;
                if (!rule.words || !plausible(top, caller)) break;
                if (rule.savedBase) base = cast(size_t*) caller[rule.savedBase];
            }
            top = caller;
        }
        count = depth;
        hash = mixed;
    }
}

private:

/// Each is an address and its rule in one word, so threads can share them with no lock.
__gshared ulong* known;
enum knownSlots = 1 << 16, probes = 8, ruleBits = 17;

size_t homeOf(size_t address) { return (address >> 2 ^ address >> 18) % knownSlots; }
ulong pack(size_t address, Rule rule) { return address << ruleBits | rule.words << 5 | -rule.savedBase << 1 | rule.fromBase; }
Rule unpack(ulong entry) { return Rule(entry >> 5 & 0xfff, -int(entry >> 1 & 0xf), entry & 1); }

bool plausible(const size_t* top, const size_t* caller) { return cast(size_t)(caller - top - 1) < 1 << 20; }

pragma(inline, false) Rule ruleFor(size_t address)
{
    auto slot = known + homeOf(address);
    for (const last = slot + probes - 1; slot < last && *slot && *slot >> ruleBits != address;) slot++;
    const entry = *slot;
    if (entry >> ruleBits == address) return unpack(entry);
    const rule = readRule(address);
    if (unpack(pack(0, rule)) == rule) *slot = pack(address, rule);
    return rule;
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
