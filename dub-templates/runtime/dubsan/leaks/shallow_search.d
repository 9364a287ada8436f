/**
 * A short search from the roots, for when the blocks that tests made lie close to one, as a cached regex does.
 * Finding them all spares a collection and a scan of the whole heap. It changes no verdict: when it runs out of
 * budget, the full check follows.
 */
module dubsan.leaks.shallow_search;

import dubsan.gc.choice : scannedBlockAt;
import dubsan.gc.roots.scan;
import dubsan.leaks.druntime : isLoaded;
import dubsan.leaks.ledger;
import dubsan.leaks.reach : whileStopped;
import dubsan.support.buffer;
import dubsan.support.table;
import dubsan.tools.memory;

nothrow:

/// Whether every watched block was found. The heap must be locked.
pragma(inline, false) bool shallowSearchFindsAll()
{
    bool found;
    whileStopped({
        missing = watchedCount;
        budget = mostBytesFollowed;
        eachThreadRange((memory) { search(memory); });
        // A range does not keep its own block alive, and may begin anywhere in it.
        eachRange((memory) { if (missing && isLoaded(memory.ptr)) search(memory); });
        for (size_t next; missing && next < queue.length; next++) search(queue[][next].memory, queue[][next].inGC);
        found = !missing;
    });
    foreach (queued; queue[]) seen.remove(queued.memory.ptr);
    queue.length = 0;
    ledgerLock.release();
    return found;
}

private:

enum mostBytesFollowed = 1 << 20, largestFollowed = 16 << 10;

struct Queued
{
    size_t inverted, size;
    bool inGC;

    const(void)[] memory() const nothrow @nogc { return (cast(void*) ~inverted)[0 .. size]; }
}

__gshared
{
    size_t missing, budget;
    Table!bool seen;
    Buffer!Queued queue; // nearest first
}

/// A `malloc` block keeps no GC block alive, so from one we follow only references to its own kind.
void search(const void[] memory, bool seenByGC = true)
{
    foreach (size_t word; wordsIn(memory))
    {
        if (!missing) return;
        if (word < lowestAddress) continue;
        static if (seesDruntime) expose((&word)[0 .. 1]);
        if (auto entry = ledger.find(cast(void*) word))
        {
            if (follow((cast(void*) word)[0 .. entry.size], false)) missing -= entry.status == LeakStatus.watched;
        }
        else if (seenByGC && budget)
        {
            const block = scannedBlockAt(cast(void*) word);
            if (block.length && block.length <= largestFollowed) follow(block, true);
        }
    }
}

/// Returns whether `block` is new. It is searched in its turn, as far as the budget goes.
bool follow(const void[] block, bool inGC)
{
    if (seen.find(block.ptr)) return false;
    seen.add(block.ptr, true);
    auto size = block.length < largestFollowed ? block.length : largestFollowed;
    if (size > budget) size = budget;
    static if (seesDruntime) if (isGone(block.ptr)) size = 0;
    budget -= size;
    queue.push(Queued(~cast(size_t) block.ptr, size, inGC));
    return true;
}
