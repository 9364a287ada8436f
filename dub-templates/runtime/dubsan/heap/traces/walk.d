/**
 * Records where blocks are allocated and freed. A sanitizer's own quick unwinder follows frame pointers, which
 * druntime and most C libraries lack, so it never gets from them to the user's code. This one follows the
 * tables that exceptions use, and remembers what they say about each return address.
 */
module dubsan.heap.traces.walk;

import dubsan.heap.support.mapped : Buffer, map;
import dubsan.heap.support.table;
import dubsan.heap.traces.rules;

nothrow @nogc:

/// The calling function's frame: where it has saved its caller's, followed by its return address.
pragma(inline, false) size_t* framePointer()
{
    version (LDC)
    {
        import ldc.intrinsics : llvm_frameaddress;

        return cast(size_t*) llvm_frameaddress(1);
    }
    else version (GNU)
    {
        import gcc.builtins : __builtin_frame_address;

        return *cast(size_t**) __builtin_frame_address(0);
    }
    else asm nothrow @nogc { naked; mov RAX, RBP; ret; }
}

/// Return addresses, innermost first.
struct Trace
{
    private size_t[36] frames = void;
    private size_t count, hash;

    const(size_t)[] opIndex() const return nothrow @nogc { return frames[0 .. count]; }

    /// Fills in the caller's stack. May wait for the dynamic loader's lock.
    pragma(inline, false) void record() nothrow @nogc
    {
        if (!known) known = map!ulong(knownSlots + probes).ptr; // before there is a second thread
        auto base = framePointer(), top = base + 2;
        size_t depth, mixed;
        for (base = cast(size_t*) *base; depth < frames.length && top[-1];)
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

/// Keeps each distinct trace once, under a number. Its user guards it.
struct Depot
{
    private Table!uint numbers;
    private Buffer!size_t stored;

nothrow @nogc:
    uint keep(const ref Trace trace)
    {
        auto key = cast(void*)(trace.hash >> 1);
        if (auto number = numbers.find(key)) return *number;
        const number = cast(uint) stored.length;
        stored.push(trace.count);
        foreach (frame; trace.frames[0 .. trace.count]) stored.push(frame);
        return *numbers.add(key, number);
    }

    const(size_t)[] opIndex(uint number) { return stored[][number + 1 .. $][0 .. stored[][number]]; }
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
