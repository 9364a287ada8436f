/**
 * Records where each block was allocated and freed. ASan's own quick unwinder follows frame pointers, which
 * druntime lacks, so it never gets as far as the user's code. This one follows the tables that exceptions use,
 * and remembers what they say about each return address.
 */
module dubsan.heap.checked.trace;

import dubsan.heap.tool : seesDruntime;

nothrow @nogc:

static if (seesDruntime)
{
    /// Valgrind keeps its own.
    uint recordTrace() { return 0; }
}
else:

import dubsan.heap.checked.unwinding;
import dubsan.heap.support.mapped : Buffer;
import dubsan.heap.support.table;

/// The number of the caller's stack. Guarded by the heap's lock.
pragma(inline, false) uint recordTrace()
{
    size_t[deepest] frames = void;
    size_t count, hash;
    auto base = cast(size_t*) frameAddress(0);
    auto top = base + 2;
    for (base = cast(size_t*) *base; count < deepest && top[-1];)
    {
        const address = frames[count++] = top[-1];
        hash = (hash << 7 | hash >> 57) + address * 0x9E37_79B9_7F4A_7C15;
        const rule = ruleFor(address);
        size_t* caller;
        if (rule is Rule.usual) // kept apart, as a predicted branch does not wait for the look-up
        {
            caller = base + 2;
            if (!plausible(top, caller)) break;
            base = cast(size_t*) *base;
        }
        else
        {
            caller = (rule.fromBase ? base : top) + rule.words;
            if (rule is Rule.last || !plausible(top, caller)) break;
            if (rule.savedBase) base = cast(size_t*) caller[rule.savedBase];
        }
        top = caller;
    }

    auto key = cast(void*)(hash >> 1);
    if (auto known = numbers.find(key)) return *known;
    const number = cast(uint) stored.length;
    stored.push(count);
    foreach (frame; frames[0 .. count]) stored.push(frame);
    return *numbers.add(key, number);
}

/// The return addresses of a recorded stack, innermost first.
const(size_t)[] framesOf(uint trace) { return stored[][trace + 1 .. $][0 .. stored[][trace]]; }

private:

enum deepest = 32;

__gshared Table!Rule rules;
__gshared Table!uint numbers;
__gshared Buffer!size_t stored;

bool plausible(const size_t* top, const size_t* caller) { return cast(size_t)(caller - top - 1) < 1 << 20; }

Rule ruleFor(size_t address)
{
    auto known = rules.find(cast(void*) address);
    return known ? *known : *rules.add(cast(void*) address, readRule(address));
}

version (LDC) import ldc.intrinsics : frameAddress = llvm_frameaddress;
else import gcc.builtins : frameAddress = __builtin_frame_address;
