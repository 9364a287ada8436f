/**
 * Finds the lost blocks that no direct leak leads to: cycles, and what they hold. LSan calls those indirect, just
 * as it does the blocks that a direct leak holds. They are a defect of their own, which must still be reported when
 * the direct leaks beside them have been accepted.
 */
module dubsan.leaks.cycles;

import core.stdc.stdlib : qsort;
import dubsan.leaks.ledger;
import dubsan.support.buffer : Buffer, wordsIn;
import dubsan.tools.report : Report;

nothrow @nogc:

/// Adds the allocation stacks of those blocks to `report`. `lost` holds inverted addresses, and the ledger is locked.
void printCycles(const Report report, const size_t[] lost)
{
    list(lost);
    foreach (ref block; blocks[])
        eachChild!((child) { child.hasParent = true; })(block);
    foreach (ref block; blocks[])
        if (!block.hasParent) own(&block);
    while (pending.length)
        eachChild!own(*pending.pop());

    uint[200] shown = void;
    size_t count;
    nextBlock: foreach (ref block; blocks[])
    {
        if (block.owned || count == shown.length) continue;
        foreach (birth; shown[0 .. count])
            if (birth == block.birth) continue nextBlock;
        report.print("Whole stack of a block of %zu bytes that a cycle holds:\n", block.size);
        report.printStack(births[shown[count++] = block.birth]);
    }
}

private:

struct Lost
{
    size_t inverted; /// so as to be no reference
    size_t size;
    uint birth;
    bool hasParent;
    bool owned; /// it is a direct leak, or one leads to it
}

__gshared Buffer!Lost blocks; // by address
__gshared Buffer!(Lost*) pending;

void list(const size_t[] lost)
{
    static extern (C) int byAddress(const void* a, const void* b)
    {
        const left = ~(cast(Lost*) a).inverted, right = ~(cast(Lost*) b).inverted;
        return (left > right) - (left < right);
    }

    blocks.length = 0;
    foreach (inverted; lost)
        if (const entry = ledger.find(cast(void*) ~inverted))
            if (entry.status != LeakStatus.reachedByTool) blocks.push(Lost(inverted, entry.size, entry.birth));
    qsort(blocks.room.ptr, blocks.length, Lost.sizeof, &byAddress);
}

void own(Lost* block)
{
    if (!block.owned) pending.push(block);
    block.owned = true;
}

/// Visits each other lost block that `parent` points into.
void eachChild(alias visit)(ref Lost parent)
{
    foreach (word; wordsIn((cast(void*) ~parent.inverted)[0 .. parent.size]))
    {
        auto rest = blocks[];
        while (rest.length > 1) rest = word < ~rest[$ / 2].inverted ? rest[0 .. $ / 2] : rest[$ / 2 .. $];
        if (word - ~rest[0].inverted < rest[0].size && rest.ptr !is &parent) visit(rest.ptr);
    }
}
