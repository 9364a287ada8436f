/// Hands out slots, and holds dead ones back for a while so that a stale reference still finds them poisoned.
/// Guarded by the heap's lock.
module dubsan.gc.checked.slots;

import dubsan.druntime.pages : gcPageSize;
import dubsan.gc.checked.arena;
import dubsan.gc.checked.block;
import dubsan.support.buffer;
import dubsan.tools.memory;

nothrow @nogc:

enum size_t quarantineSize = 64 << 20;

/// The capacity of all live blocks.
__gshared size_t liveBytes;

/// The stock collector's size classes, which programs see through `.capacity` and `GC.sizeOf`.
size_t capacityFor(size_t size, size_t alignment)
{
    if (size <= largestSmall)
        foreach (capacity; sizes[classOf(size) .. $])
            if ((capacity & alignment - 1) == 0) return capacity;
    return roundUp(size, gcPageSize);
}

/// A slot of this capacity with only its `start` set, or null if memory has run out.
Block* takeSlot(size_t capacity, size_t alignment)
{
    auto block = capacity <= largestSmall ? takeSmall(capacity) : takeLarge(capacity, alignment);
    if (!block) return null;
    spanAt(block.start).live++;
    liveBytes += capacity;
    return block;
}

/// Grows a large block in place by at least `least` bytes and at most `most`, rounded up to pages.
bool extendSlot(Block* block, size_t least, size_t most)
{
    auto span = spanAt(block.start);
    if (span.capacity <= largestSmall || least > size_t.max / 2) return false;
    const needed = roundUp(least, gcPageSize) / gcPageSize;
    auto pages = roomAfter(span, most > size_t.max / 2 ? needed : roundUp(most, gcPageSize) / gcPageSize);
    if (pages < needed || !growSpan(span, pages) && !growSpan(span, pages = needed)) return false;
    span.capacity += pages * gcPageSize;
    liveBytes += pages * gcPageSize;
    return true;
}

void retire(Block* block, State how, uint trace)
{
    auto span = spanAt(block.start);
    if (!block.loss) blockDied(block.base[0 .. span.capacity], block.start);
    block.state = how;
    block.death = trace;
    block.next = null;
    span.live--;
    liveBytes -= span.capacity;

    (oldest ? newest.next : oldest) = block;
    newest = block;
    quarantined += weight(span);
    while (quarantined - weight(spanAt(oldest.start)) > quarantineSize) reuseOldest();
}

/// For when memory has run out.
void emptyQuarantine()
{
    while (oldest) reuseOldest();
}

private:

immutable ushort[14] sizes = [16, 32, 48, 64, 96, 128, 176, 256, 368, 512, 816, 1024, 1360, 2048];
enum largestSmall = sizes[$ - 1], smallSpanSize = 16 * gcPageSize;

struct SizeClass
{
    Block* free;
    Span* filling;
}

__gshared
{
    SizeClass[sizes.length] classes;
    Span* spareLargeSpans;
    Block* oldest, newest;
    size_t quarantined;
}

size_t classOf(size_t size)
{
    static immutable table = () {
        ubyte[largestSmall / 16 + 1] table;
        foreach (i, ref index; table)
            while (sizes[index] < i * 16) index++;
        return table;
    }();
    return table[(size + 15) / 16];
}

Block* takeSmall(size_t capacity)
{
    auto sizeClass = &classes[classOf(capacity)];
    if (auto block = sizeClass.free)
    {
        sizeClass.free = block.next;
        *block = Block(block.start);
        return block;
    }
    auto span = sizeClass.filling;
    if (!span || span.count == slotsIn(span)) span = sizeClass.filling = newSmallSpan(capacity);
    if (!span) return null;
    span.blocks[span.count].start = span.first + span.count * span.stride;
    return span.blocks + span.count++;
}

size_t slotsIn(const Span* span) { return smallSpanSize * span.reciprocal >> 32; }

Span* newSmallSpan(size_t capacity)
{
    // Valgrind describes an address by any block within 24 bytes of it, so a neighbour must be further off.
    enum least = seesDruntime ? 32 : 1;
    // A multiple of the alignment that the stock collector's packing gives this size.
    const redZone = roundUp(capacity / 8 > least ? capacity / 8 : least, capacity & -capacity);
    auto span = carve!Span(1);
    auto start = placeSpan(span, smallSpanSize / gcPageSize);
    if (!start) return null;
    span.first = start + redZone;
    span.capacity = capacity;
    span.stride = capacity + redZone;
    span.reciprocal = (uint.max + span.stride) / span.stride;
    span.records = carve!Block(slotsIn(span));
    return span;
}

Block* takeLarge(size_t capacity, size_t alignment)
{
    if (!spareLargeSpans)
    {
        spareLargeSpans = carve!Span(1);
        spareLargeSpans.records = carve!Block(1);
    }
    auto span = spareLargeSpans;
    auto start = placeSpan(span, (roundUp(alignment, gcPageSize) + capacity) / gcPageSize);
    if (!start) return null;
    spareLargeSpans = span.next;
    span.first = cast(void*) roundUp(cast(size_t) start + gcPageSize, alignment);
    span.capacity = capacity;
    span.count = 1;
    *span.blocks = Block(span.first);
    return span.blocks;
}

/// The memory that a dead block keeps from use.
size_t weight(const Span* span) { return Block.sizeof + (span.stride ? span.stride : span.pages * gcPageSize); }

void reuseOldest()
{
    auto block = oldest;
    auto span = spanAt(block.start);
    oldest = block.next;
    quarantined -= weight(span);
    if (span.capacity <= largestSmall)
    {
        auto sizeClass = &classes[classOf(span.capacity)];
        block.next = sizeClass.free;
        sizeClass.free = block;
        return;
    }
    removeSpan(span);
    span.next = spareLargeSpans;
    spareLargeSpans = span;
}

@("capacities are those of the stock collector") unittest
{
    static immutable size_t[2][6] cases = [[1, 16], [17, 32], [177, 256], [1025, 1360], [2049, 4096], [10_000, 12_288]];
    foreach (pair; cases) assert(capacityFor(pair[0], 16) == pair[1]);
    assert(capacityFor(33, 32) == 64);
}

@("slots are aligned, apart, and found from inside") unittest
{
    foreach (capacity; [16, 176, 2048, 3 * gcPageSize])
    {
        auto one = takeSlot(capacity, 16), other = takeSlot(capacity, 16);
        assert(cast(size_t) one.start % 16 == 0);
        assert(other.start > one.start + capacity || one.start > other.start + capacity);
        assert(slotAt(one.start) is one && slotAt(one.start + capacity - 1) is one);
    }
}

@("a dead slot is used again only after it has left the quarantine") unittest
{
    auto dead = takeSlot(512, 16);
    const liveBefore = liveBytes;
    retire(dead, State.freed, 0);
    assert(liveBytes == liveBefore - 512 && !blockAt(dead.start));

    enum size_t large = 1 << 20;
    foreach (_; 0 .. quarantineSize / large - 2) retire(takeSlot(large, 16), State.collected, 0);
    assert(takeSlot(512, 16) !is dead && dead.state == State.freed);
    foreach (_; 0 .. 4) retire(takeSlot(large, 16), State.collected, 0);
    assert(takeSlot(512, 16) is dead && dead.state == State.unused);

    emptyQuarantine();
    assert(quarantined == 0);
}
