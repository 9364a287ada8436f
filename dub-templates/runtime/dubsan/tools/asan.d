/// AddressSanitizer. GC blocks are written into its shadow memory with the marks of its own heap, so it names
/// a bad access to one as it would for `malloc`.
module dubsan.tools.asan;

import core.volatile : volatileStore;
import dubsan.platform.cpu : asanShadowStart;
public import dubsan.tools.lsan;

nothrow @nogc:

/// `memory`, whole granules, belongs to no block.
void forbid(const void[] memory) { paint(memory, Mark.redZone); }

/// Lets the program use `memory`, rounded out to granules.
void expose(const void[] memory)
{
    const skew = cast(size_t) memory.ptr % granule;
    paint((memory.ptr - skew)[0 .. skew + memory.length + granule - 1], Mark.open);
}

/// `slot` is now a block, of which the program may use `open`.
void blockBorn(const void[] slot, const void[] open)
{
    forbid(slot[0 .. open.ptr - slot.ptr]);
    forbid(slot[(open.ptr - slot.ptr + open.length) / granule * granule .. $]);
    blockGrew(open, 0);
}

/// The program may now use all of `open`, not just its first `before` bytes.
void blockGrew(const void[] open, size_t before)
{
    paint(open[before / granule * granule .. $], Mark.open);
    if (const odd = open.length % granule) *shadowOf(open.ptr + open.length) = cast(ubyte) odd;
}

/// The reverse of `blockGrew`.
void blockShrank(const void[] open, size_t before)
{
    forbid(open.ptr[open.length / granule * granule .. before + granule - 1]);
    blockGrew(open, open.length);
}

void blockDied(const void[] slot, const void* start) { paint(slot, Mark.freed); }

/// The reverse of `blockDied`, for a block whose contents are intact.
alias blockRevived = blockBorn;

/// Keeps the program from the `open` part of a live block, until `unfence`.
void fence(const void[] open) { paint(open.ptr[0 .. open.length + granule - 1], Mark.freed); }

/// ditto
void unfence(const void[] open) { blockGrew(open, 0); }

/// Whether the word at `place` is a red zone, or a variable that is out of scope.
bool isPoisoned(const void* place) { return *shadowOf(place) >= 0x80; }

/// Removes what abandoned frames left on `stack`, for whatever is mapped there next.
void clearStack(const void[] stack)
{
    // Most of this shadow has never been written, and reading it costs no memory.
    // A cast of the slice would import druntime modules, whose template instances a -betterC link then lacks.
    foreach (ref marks; (cast(ulong*) shadowOf(stack.ptr))[0 .. stack.length / granule / ulong.sizeof])
        if (marks) volatileStore(&marks, 0);
}

/// Stores a byte where the program may not.
void poke(void* place, ubyte value) { *cast(ubyte*) place = value; }

/// Whether `place` is in a freed block, or in the frame of a function that has returned.
bool isGone(const void* place)
{
    return *shadowOf(place) == Mark.freed || *shadowOf(place) == Mark.returned;
}

/// Reports a registered range that `isGone`.
void reportStaleRange(const void* start) { reportBlock(start, "The collector scans this range"); }

/// Reports that the block at `start` is freed again.
void reportFreedAgain(const void* start) { reportBlock(start, "GC.free is given this block"); }

/// Makes a report that says `why`, and describes the block at `place`.
void reportBlock(const void* place, const(char)* why)
{
    reportReason = why;
    __asan_report_load1_noabort(place);
    reportReason = null;
}

/// What the report under way is really about, if it is one of those above.
const(char)* reportReason;

/// Fills `memory`, which is open. `memset` would be checked, for nothing.
void prefill(void[] memory, ubyte value)
{
    auto place = cast(ubyte*) memory.ptr, end = place + memory.length;
    for (; place < end && cast(size_t) place % ulong.sizeof; place++) volatileStore(place, value);
    for (; place + ulong.sizeof <= end; place += ulong.sizeof) volatileStore(cast(ulong*) place, value * everyByte);
    for (; place < end; place++) volatileStore(place, value);
}

package:

enum size_t granule = 8;

enum ulong everyByte = 0x0101_0101_0101_0101;

enum Mark : ubyte
{
    open = 0,
    returned = 0xf5,
    poisoned = 0xf7,
    globalRedZone = 0xf9,
    redZone = 0xfa,
    freed = 0xfd,
}

ubyte* shadowOf(const void* place) { return cast(ubyte*)(cast(size_t) place / granule + asanShadowStart); }

/// Marks the whole granules of `memory`. The stores are volatile to keep them from becoming a `memset`, which
/// ASan would intercept.
void paint(const void[] memory, Mark mark)
{
    auto shadow = shadowOf(memory.ptr);
    auto count = memory.length / granule;
    for (; count >= 8; count -= 8, shadow += 8) volatileStore(cast(ulong*) shadow, mark * everyByte);
    for (; count; count--) volatileStore(shadow++, mark);
}

extern (C) void __asan_report_load1_noabort(const void*);
