/**
 * A trial collection marks as a real one does, but frees and finalizes nothing. It condemns the running test's blocks
 * that it does not reach. The heap must be locked, and Valgrind muted.
 */
module dubsan.stress.trial;

import core.gc.gcinterface : BlkAttr;
import dubsan.gc.checked.allocation : currentTest;
import dubsan.gc.checked.block;
import dubsan.gc.checked.condemned;
import dubsan.gc.checked.cycle;
import dubsan.leaks.ledger;
import dubsan.stress.hideouts;
import dubsan.support.buffer;
import dubsan.tools.memory;

nothrow:

/// `here` is the stack that reports will show.
void collectOnTrial(const ref Trace here)
{
    markForTrial();
    eachLive((Block* block) {
        if (isSuspect(block)) lost.push(block);
        else if (block.state == State.marked && block.test == currentTest) reached.push(block);
        else if (block.state == State.marked) older.push(block);
    });
    if (lost.length)
    {
        const noticedAt = histories.keep(here);
        condemnHidden(noticedAt);
        const unexplained = keep(Loss(noticedAt));
        foreach (block; lost[])
            if (!block.loss) dubsan_condemn(block, unexplained);
    }
    foreach (block; reached[]) block.state = State.live;
    foreach (block; older[]) block.state = State.live;
    lost.length = reached.length = older.length = 0;
}

private:

__gshared Buffer!(Block*) lost, reached, older, pending;

/// Searches the likeliest places first, and gives up before it costs more than the marking did. A block that it
/// misses is condemned all the same, and only its report says less.
void condemnHidden(uint noticedAt)
{
    ptrdiff_t bytesLeft = 64 << 10;
    void searchMalloc(const void* start, ref Allocation entry)
    {
        if (bytesLeft > 0) bytesLeft -= searchMallocBlock(start[0 .. entry.size], (block, hideout) {
            const birth = histories.keep(births[entry.birth], 2 * (entry.birth + 1));
            condemnWithChildren(block, Loss(noticedAt, hideout, birth));
        });
    }

    void search(Block* holder)
    {
        if (bytesLeft > 0) bytesLeft -= searchGCBlock(holder, (block, hideout) {
            condemnWithChildren(block, Loss(noticedAt, hideout, holder.birth));
        });
    }

    ledgerLock.take();
    eachLatestMallocBlock(&searchMalloc);
    foreach (holder; reached[]) search(holder);
    bytesLeft = 16 << 10;
    if (ledger.length < 1024) ledger.each(&searchMalloc);
    foreach (holder; older[]) search(holder);
    ledgerLock.release();
}

void condemnWithChildren(Block* first, Loss how) @nogc
{
    const loss = keep(how);
    dubsan_condemn(first, loss);
    for (pending.push(first); pending.length;)
    {
        auto block = pending.pop();
        if (block.has(BlkAttr.NO_SCAN)) continue;
        foreach (word; wordsIn(block.data))
            if (auto child = suspectAt(word))
            {
                dubsan_condemn(child, loss);
                pending.push(child);
            }
    }
}
