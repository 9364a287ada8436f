/// Searches memory for the references that a collection overlooks. The heap must be locked, and Valgrind muted.
module dubsan.stress.hideouts;

import core.gc.gcinterface : BlkAttr;
import dubsan.gc.checked.allocation : currentTest;
import dubsan.gc.checked.arena : inArena, usedArena;
import dubsan.gc.checked.block;
import dubsan.gc.checked.condemned : Hideout;
import dubsan.leaks.ledger;
import dubsan.platform.cpu : addressBits;
import dubsan.tools.memory;

nothrow @nogc:

/// Is told of a suspect, and of how a reference to it is hidden.
alias Found = void delegate(Block*, Hideout) nothrow @nogc;

/// Whether the running test made `block`, and it is neither marked nor condemned.
bool isSuspect(const Block* block) { return block.test == currentTest && block.state == State.live && !block.loss; }

Block* suspectAt(size_t address)
{
    auto block = inArena(cast(void*) address) ? slotAt(cast(void*) address) : null;
    return block && isSuspect(block) ? block : null;
}

/// Returns how many bytes it has searched.
size_t searchGCBlock(Block* holder, scope Found found)
{
    return search(holder.data, holder.has(BlkAttr.NO_SCAN) ? Hideout.unscannedBlock : Hideout.unknown, found);
}

/// ditto
size_t searchMallocBlock(const void[] block, scope Found found)
{
    // Under Valgrind, a library that was loaded later may have freed it unseen.
    if (seesDruntime && isGone(block.ptr)) return 0;
    return search(block, Hideout.mallocBlock, found);
}

/// The ledger must be locked.
void eachLatestMallocBlock(scope void delegate(const void*, ref Allocation) nothrow @nogc visit)
{
    foreach (inverted; latestBlocks)
        if (auto entry = inverted ? ledger.find(cast(void*) ~inverted) : null) visit(cast(void*) ~inverted, *entry);
}

private:

/// Searches the start of `memory`, at every offset. `hideout` is `unknown` if the collector does scan it.
size_t search(const void[] memory, Hideout hideout, scope Found found)
{
    enum longest = 2048;
    const length = memory.length < longest ? memory.length : longest;
    const arena = usedArena;
    for (size_t offset; offset + size_t.sizeof <= length; offset++)
    {
        const word = *cast(size_t*)(memory.ptr + offset), isAligned = offset % size_t.sizeof == 0;
        const address = isAligned ? word & addressBits : word;
        if (address - cast(size_t) arena.ptr >= arena.length) continue;
        if (hideout == Hideout.unknown && isAligned && address == word) continue; // a plain reference
        if (auto block = suspectAt(address))
            found(block, hideout ? hideout : isAligned ? Hideout.taggedWord : Hideout.unalignedOffset);
    }
    return length;
}
