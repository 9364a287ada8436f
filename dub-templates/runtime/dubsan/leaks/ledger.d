/// Every live `malloc` block, and what the leak checks so far have made of it.
module dubsan.leaks.ledger;

import dubsan.support.buffer;
import dubsan.support.depot : Depot, Trace;
import dubsan.support.lock;
import dubsan.support.table;
import dubsan.tools.memory : watchMalloc;

nothrow @nogc:

enum LeakStatus : ubyte
{
    watched, /// a test made it, so each test may lose it
    settled, /// from before the tests
    reachedByTool, /// out of our sight, but the tool found a reference, as to the C library's own buffers
    excused, /// already reported, or not the user's to free
}

/// The innermost place on a stack that referred to a block when something was thrown.
struct Holder
{
    size_t throwNumber;
    const(void)* place;
}

struct Allocation
{
    size_t size;
    LeakStatus status;
    bool heldByUnwound; /// a frame that an `Error` cut short referred to it
    bool madeByUnwound; /// and it was allocated on the way to that `Error`
    uint birth; /// in `births`
    Holder holder;
}

__gshared
{
    Lock ledgerLock;
    Table!Allocation ledger;
    size_t watchedCount;
    Depot births;

    /// References that the tool is to count as roots, while it scans.
    Buffer!(const(void)*) pins;
    bool pinningBirths; /// ditto
}

/// The latest blocks, inverted. Some may have been freed since.
__gshared size_t[32] latestBlocks;

void openLedger()
{
    __gshared bool isOpen;
    if (isOpen) return;
    isOpen = true;
    holdAcrossForks!ledgerLock();
    watchMalloc!(born, freed);
}

void setStatus(ref Allocation entry, LeakStatus status)
{
    watchedCount += (status == LeakStatus.watched) - (entry.status == LeakStatus.watched);
    entry.status = status;
}

private:

__gshared size_t latestCount;

void born(const void* block, size_t size)
{
    Trace trace = void;
    trace.record();
    ledgerLock.take();
    auto entry = ledger.add(block, Allocation(size, LeakStatus.settled));
    *entry = Allocation(size, entry.status);
    entry.birth = births.keep(trace);
    latestBlocks[latestCount++ % $] = ~cast(size_t) block;
    setStatus(*entry, LeakStatus.watched);
    // Another thread may put it in GC memory, where the tool does not look, just before the tool stops it.
    if (pinningBirths && pins.length < pins.room.length) pins.push(block);
    ledgerLock.release();
}

void freed(const void* block)
{
    ledgerLock.take();
    if (auto entry = ledger.find(block))
    {
        setStatus(*entry, LeakStatus.settled);
        ledger.remove(block);
    }
    ledgerLock.release();
}
