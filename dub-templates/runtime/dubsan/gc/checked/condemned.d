/**
 * Blocks that a trial collection found unreachable. A condemned block is poisoned but not freed, so a correct program
 * notices nothing, and one that still uses the block is reported. Guarded by the heap's lock.
 */
module dubsan.gc.checked.condemned;

import core.gc.gcinterface : BlkAttr;
import dubsan.gc.checked.block;
import dubsan.gc.checked.heap;
import dubsan.support.buffer;
import dubsan.tools.memory;
import dubsan.tools.report : Report;

nothrow @nogc:

/// Where a reference lies that the collector does not see.
enum Hideout : ubyte { unknown, mallocBlock, unscannedBlock, unalignedOffset, taggedWord }

/// How a block was lost. Both stacks are in `histories`.
struct Loss
{
    uint noticedAt;
    Hideout hideout;
    uint hideoutBirth; /// the stack that allocated the block with the reference
}

/// Numbers a loss, for `condemn`.
uint keep(Loss loss)
{
    losses.push(loss);
    return cast(uint) losses.length;
}

ref const(Loss) lossOf(const Block* block) { return losses[][block.loss - 1]; }

/// The command knows this name.
pragma(inline, false) extern (C) void dubsan_condemn(Block* block, uint loss)
{
    blockDied(block.slot, block.start);
    block.loss = loss;
    if (lossOf(block).hideout != Hideout.unknown) hidden[hiddenCount++ % $] = block;
}

/// Revives the condemned blocks that `memory` leads to. A program may store a reference first and register it a moment
/// later, or ask the collector whether a weak one is still good.
void pardon(const void[] memory)
{
    enum largestWorthGuessing = 4096;
    if (!losses.length || !hiddenCount && memory.length > largestWorthGuessing) return;
    heapLock.take();
    mute();
    revive(memory);
    while (pending.length) revive(pending.pop().data);
    unmute();
    heapLock.release();
}

/// Adds to a report where the reference to a condemned block lay, if that is known.
void describeHideout(const Report report, const Block* block)
{
    static immutable string[Hideout.max + 1] words = [
        Hideout.mallocBlock: "in malloc memory",
        Hideout.unscannedBlock: "in an unscanned block",
        Hideout.unalignedOffset: "at an unaligned offset in a block",
        Hideout.taggedWord: "under a tag in a block",
    ];
    const loss = lossOf(block);
    if (loss.hideout == Hideout.unknown) return;
    report.print("The only reference lay %s made here:\n", words[loss.hideout].ptr);
    report.printStack(histories[loss.hideoutBirth]);
}

/// Describes the latest blocks with a known hideout, for whichever of them Valgrind has reported.
static if (seesDruntime) void describeHiddenBlocks()
{
    heapLock.take();
    mute();
    foreach (block; hidden)
        if (block && block.loss) describeHideout(Report.about(block.data), block);
    unmute();
    heapLock.release();
}

private:

__gshared
{
    Buffer!Loss losses;
    Buffer!(Block*) pending;
    Block*[256] hidden;
    size_t hiddenCount;
}

void revive(const void[] memory)
{
    foreach (size_t word; wordsIn(memory))
    {
        static if (seesDruntime) expose((&word)[0 .. 1]);
        auto block = blockAt(cast(void*) word);
        if (!block || !block.loss) continue;
        block.loss = 0;
        blockRevived(block.slot, block.start[0 .. block.visible]);
        block.exposeOverhead();
        if (!block.has(BlkAttr.NO_SCAN)) pending.push(block);
    }
}
