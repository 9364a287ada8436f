/**
 * Decides whether a trial collection is worth its cost, which grows with the whole program's data. This looks only at
 * the running test's own blocks, so it costs the same however large the heap is, and whichever tests ran before.
 */
module dubsan.stress.screening;

import core.gc.gcinterface : BlkAttr;
import dubsan.gc.checked.block;
import dubsan.gc.checked.heap : pinnedRoots;
import dubsan.gc.roots.scan;
import dubsan.leaks.ledger;
import dubsan.stress.hideouts;
import dubsan.support.buffer;
import dubsan.tools.memory;

nothrow:

/// The blocks that the latest screening found only hidden references to.
__gshared Buffer!(Block*) candidates;

/// How many of the test's blocks it reached.
__gshared size_t reachedCount;

/// Fills `candidates`. Marks and searches about `mostBytes` each, and returns how many in all. The heap must be locked,
/// and Valgrind muted.
size_t screen(const void[] stack, size_t mostBytes)
{
    enum few = 256, small = 4096, bytesForABlock = 32;
    candidates.length = 0;
    rootsLock.take();
    eachPartOfStack(stack, (part) { reach(part); });
    // Whatever is left out makes needless candidates, which the trial collection acquits.
    if (pinnedRoots.length < few) pinnedRoots.each((void* root, bool) { reach((&root)[0 .. 1]); });
    if (rangeCount < few) eachRange((memory) { if (memory.length <= small && !isGone(memory.ptr)) reach(memory); });
    rootsLock.release();

    size_t marked, searched;
    for (size_t next; next < reached.length && marked < mostBytes; next++)
    {
        auto block = reached[][next];
        const start = block.has(BlkAttr.NO_SCAN) ? null : block.data[0 .. $ < small ? $ : small];
        reach(start);
        marked += bytesForABlock + start.length / 4; // it reads a word at a time, and the searches below a byte
    }
    scope Found note = (block, _) { if (!block.isVindicated && !block.has(BlkAttr.FINALIZE)) candidates.push(block); };
    ledgerLock.take();
    eachLatestMallocBlock((start, ref entry) { searched += searchMallocBlock(start[0 .. entry.size], note); });
    ledgerLock.release();
    foreach (block; reached[])
        if (searched < mostBytes) searched += searchGCBlock(block, note);
    foreach (block; reached[]) block.state = State.live;
    reachedCount = reached.length;
    reached.length = 0;
    return marked + searched;
}

private:

__gshared Buffer!(Block*) reached;

void reach(const void[] memory)
{
    foreach (word; wordsIn(memory))
        if (auto block = suspectAt(word))
        {
            block.state = State.marked;
            reached.push(block);
        }
}
