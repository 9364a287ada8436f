/**
 * One GC block. It has the capacity, alignment and layout that the stock collector would give it, but the
 * program may touch only its open part: what it asked for, has appended, or has since been told is there.
 */
module dubsan.gc.checked.block;

import core.gc.gcinterface : BlkAttr, BlkInfo, GC;
import dubsan.druntime.pages : gcPageSize;
import dubsan.gc.checked.arena : Span, spanAt;
import dubsan.tools.memory;

nothrow @nogc:

/// Newer druntimes leave an array's length and a struct's type to the collector. Older ones keep both inside
/// the block, and append in place without a word to us.
enum ownsArrays = __traits(hasMember, GC, "expandArrayUsed");

enum State : ubyte { unused, live, marked, freed, collected }

enum Contents : ubyte
{
    other,
    peekedText, /// see `Block.visibleOf`
    closure,
}

/// A large array's data starts this far into its block, or further if it must be aligned.
enum largePrefix = 16;

/// The bits in which D 2.114 and later ask for an alignment.
static if (__traits(hasMember, BlkAttr, "ALIGNMENT_MASK")) enum uint alignmentBits = BlkAttr.ALIGNMENT_MASK;
else enum uint alignmentBits = 0;

// A request that we dropped could make a correct program fail, or hide a defect.
static foreach (name; __traits(allMembers, BlkAttr))
    static assert((__traits(getMember, BlkAttr, name) & ~(knownAttributes | alignmentBits)) == 0,
        "the checked collector does not know BlkAttr." ~ name);

private enum uint knownAttributes = BlkAttr.FINALIZE | BlkAttr.NO_SCAN | BlkAttr.NO_MOVE | BlkAttr.APPENDABLE
    | BlkAttr.NO_INTERIOR | BlkAttr.STRUCTFINAL;

/// The alignment that a block with these attributes must have.
size_t alignmentOf(uint attributes)
{
    enum least = 16;
    const logarithm = (attributes & alignmentBits) >> 8; // plus one
    return 1UL << logarithm > 2 * least ? 1UL << logarithm - 1 : least;
}

private enum ubyte filler = 0xbe;

struct Block
{
    void* start; /// of the data; under Valgrind, also what keeps garbage from counting as a leak
    size_t open;
    union
    {
        size_t used; /// an array's length in bytes, if `ownsArrays`
        uint death; /// the stack that freed it, in `histories`
    }
    union
    {
        void* structType; /// if `ownsArrays`
        Block* next; /// when dead
    }
    uint birth; /// the stack that allocated it, in `histories`
    uint loss; /// if a trial collection has condemned it, its number in `losses`
    ushort test; /// the number of the test whose own thread allocated it, or 0
    bool isGarbage; /// in the latest collection
    bool isVindicated; /// it seemed to have only a hidden reference, but a trial collection reached it
    State state;
    ubyte attributes;
    ubyte prefixBits; /// the logarithm of `prefix`, if there is one
    Contents contents;

nothrow @nogc:
    bool has(uint attribute) const { return (attributes & attribute) != 0; }
    bool alive() const { return state == State.live || state == State.marked; }
    size_t prefix() const { return prefixBits ? size_t(1) << prefixBits : 0; }
    void* base() { return start - prefix; }
    size_t capacity() const { return spanAt(start).capacity; }
    void[] data() { return start[0 .. open]; }
    void[] slot() { return base[0 .. capacity]; }
    BlkInfo info() { return BlkInfo(base, capacity, attributes); }

    /// How much data fits.
    size_t room() const
    {
        const size = capacity;
        return size - overhead(size, attributes) - (prefix ? prefix - largePrefix : 0);
    }

    /// Lets the program use the first `size` bytes.
    void openTo(size_t size)
    {
        if (size <= open) return;
        const before = open;
        open = size;
        if (!loss) blockGrew(start[0 .. visible], visibleOf(before));
        guardEnd();
    }

    /// Takes back all but the first `size` bytes. Call it only before the program has seen the block: later, another
    /// slice may still use the rest.
    void closeTo(size_t size)
    {
        if (!size || size >= open) return;
        blockShrank(start[0 .. size], open);
        open = size;
        guardEnd();
    }

    /// For a program that has learnt the block's size.
    void openAll()
    {
        openSpare();
        exposeOverhead();
    }

    /// For a program that has learnt an array's capacity, and may fill it through `.ptr`.
    void openSpare()
    {
        const before = open;
        openTo(room);
        guardFrom(before);
    }

    void exposeOverhead()
    {
        if (loss) return;
        if (prefix) expose(base[0 .. prefix]);
        if (prefix + room < capacity) expose(slot[prefix + room .. $]);
    }

    /// The part that the tool lets through.
    size_t visible() const { return visibleOf(open); }

    /// Puts a byte that is not zero after the open part. `std.utf.toUTFz` reads the character after a string whose end
    /// is unaligned, and if it is zero, hands the string to C without copying it. That read is exempt from checks, but
    /// C's read of the terminator would be reported.
    void guardEnd()
    {
        const overLength = !ownsArrays && !prefix && open == room;
        if (open % 4 && !overLength) poke(start + open, filler);
    }

    /// Does the job of `guardEnd` for strings that end inside the open part, from `offset` on. Valgrind would otherwise
    /// see `toUTFz` take an uninitialized zero for the terminator. Under ASan, such a zero would stop C from reading
    /// on into the red zone, when it is given a string that has no terminator.
    void guardFrom(size_t offset)
    {
        // Filling a huge block would take memory that the program may never touch.
        const isWorthIt = seesDruntime || open - offset <= 1 << 20;
        if (has(BlkAttr.NO_SCAN) && offset < open && !loss && isWorthIt) prefill(start[offset .. open], filler);
    }

    /// GDC cannot exempt a function from checks, so there the read is let through in every array of text.
    private size_t visibleOf(size_t size) const { return contents == Contents.peekedText ? size + 3 & ~size_t(3) : size; }
}

/// The live block that `place` points into.
Block* blockAt(const void* place)
{
    auto block = slotAt(place);
    return block && block.alive && place < block.base + block.capacity ? block : null;
}

/// The live block that starts at `base`.
Block* blockFrom(const void* base)
{
    auto block = blockAt(base);
    return block && block.base is base ? block : null;
}

/// The bytes of a block of this capacity that the stock collector keeps for a length and a type.
size_t overhead(size_t capacity, uint attributes)
{
    const type = attributes & BlkAttr.STRUCTFINAL ? size_t.sizeof : 0;
    if (!(attributes & BlkAttr.APPENDABLE)) return type;
    return capacity >= gcPageSize ? largePrefix + 1 : type + (capacity <= 256 ? 1 : 2);
}

/// The records of all the slots that `span` has room for.
Block* blocks(Span* span) { return cast(Block*) span.records; }

/// The slot that `place` is in, or whose red zone it is in, whatever its state.
Block* slotAt(const void* place)
{
    auto span = spanAt(place);
    if (!span || place < span.first) return null;
    const index = (place - span.first) * span.reciprocal >> 32;
    return index < span.count ? span.blocks + index : null;
}

/// The `TypeInfo_Struct` of a block that has `BlkAttr.STRUCTFINAL`.
void* structTypeOf(Block* block)
{
    static if (ownsArrays) return block.structType;
    else return (cast(void**)(block.prefix ? block.start : block.base + block.capacity))[-1];
}
