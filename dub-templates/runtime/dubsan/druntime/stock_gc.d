/// What the leak check and the race checkers need from inside druntime's own collector.
module dubsan.druntime.stock_gc;

import core.internal.gc.impl.conservative.gc;
import dubsan.druntime.pages : gcPageSize;
import dubsan.support.buffer : Visit;

nothrow:

/// Null unless it is the program's collector.
__gshared ConservativeGC stock;

/// While it is locked, its list of ranges is inverted: a block that only this list points to is lost.
void lockStock()
{
    ConservativeGC.gcLock.lock();
    stock.gcx.rangesLock.lock();
    invertRanges();
}

void unlockStock()
{
    invertRanges();
    stock.gcx.rangesLock.unlock();
    ConservativeGC.gcLock.unlock();
}

/// Visits the allocated blocks that may hold pointers, or else those that may not.
void eachStockBlock(bool scanned, scope Visit visit)
{
    eachSlot((pool, slot, free) {
        if (!free && !pool.noscan.test(slot.ptr - pool.baseAddr >> pool.shiftBy) == scanned) visit(slot);
    });
}

/// Valgrind takes the whole heap for a root, so what a collected object held would never be lost.
void eraseFreeSlots()
{
    eachSlot((pool, slot, free) {
        if (!free) return;
        const listed = slot.length < gcPageSize && stock.gcx.bucket[pool.pagetable[(slot.ptr - pool.baseAddr) / gcPageSize]];
        (cast(ubyte[]) slot)[listed ? List.sizeof : 0 .. $] = 0;
    });
}

/// Visits the bits in which a collection marks blocks.
void eachMarkBitmap(scope Visit visit)
{
    if (stock)
        foreach (pool; pools) visit(pool.mark.data[0 .. pool.mark.nwords]);
}

/// Has the heap grow to `bytes` before an allocation starts a collection. The next collection undoes this in part.
void postponeCollections(size_t bytes) @nogc
{
    if (!stock || !stock.gcx) return;
    const pages = bytes / gcPageSize;
    if (stock.gcx.smallCollectThreshold < pages) stock.gcx.smallCollectThreshold = pages;
    if (stock.gcx.largeCollectThreshold < pages) stock.gcx.largeCollectThreshold = pages;
}

private:

void invertRanges()
{
    foreach (ref range; stock.gcx.ranges) range.pbot = cast(void*) ~cast(size_t) range.pbot;
}

Pool*[] pools() { return stock.gcx.pooltable[0 .. stock.gcx.pooltable.length]; }

void eachSlot(scope void delegate(Pool* pool, void[] slot, bool free) nothrow visit)
{
    enum firstLargeBin = binsize.length - 1, continuation = firstLargeBin + 1;
    foreach (pool; pools)
        for (size_t page; page < pool.npages;)
        {
            auto start = pool.baseAddr + page * gcPageSize;
            const bin = pool.pagetable[page++];
            if (bin < firstLargeBin)
            {
                for (size_t size = binsize[bin], at; at + size <= gcPageSize; at += size)
                    visit(pool, start[at .. at + size], !!pool.freebits.test(start + at - pool.baseAddr >> pool.shiftBy));
                continue;
            }
            while (page < pool.npages && pool.pagetable[page] == continuation) page++;
            visit(pool, start[0 .. pool.baseAddr + page * gcPageSize - start], bin != firstLargeBin);
        }
}
