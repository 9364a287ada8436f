/// Every live `malloc` block, and what the leak checks so far have made of it.
module dubsan.heap.leaks.ledger;

import dubsan.heap.support.lock;
import dubsan.heap.support.mapped;
import dubsan.heap.support.table;
import dubsan.heap.tool : watchMalloc;
import dubsan.heap.traces.walk : Depot, Trace;

nothrow @nogc:

enum Standing : ubyte
{
    watched, /// a test made it, so each test may lose it
    settled, /// from before the tests
    vouchedFor, /// out of our sight, but the tool found a reference, as to the C library's own buffers
    excused, /// already reported, or not the user's to free
}

/// The innermost place on a stack that referred to a block when something was thrown.
struct Holder
{
    size_t throwNumber;
    const(void)* place;
}

struct Entry
{
    size_t size;
    Standing standing;
    bool heldByUnwound; /// a frame that an `Error` cut short referred to it
    bool madeByUnwound; /// and it was allocated on the way to that `Error`
    uint birth; /// in `births`
    Holder holder;
}

__gshared
{
    Lock ledgerLock;
    Table!Entry ledger;
    size_t watchedCount;
    Depot births;

    /// References that the tool is to count as roots, while it scans.
    Buffer!(const(void)*) pins;
    bool pinningBirths; /// ditto
}

void openLedger()
{
    holdAcrossForks!ledgerLock();
    watchMalloc!(born, freed);
}

void rate(ref Entry entry, Standing standing)
{
    watchedCount += (standing == Standing.watched) - (entry.standing == Standing.watched);
    entry.standing = standing;
}

private:

void born(const void* block, size_t size)
{
    Trace trace = void;
    trace.record();
    ledgerLock.take();
    auto entry = ledger.add(block, Entry(size, Standing.settled));
    *entry = Entry(size, entry.standing);
    entry.birth = births.keep(trace);
    rate(*entry, Standing.watched);
    // Another thread may put it in GC memory, where the tool does not look, just before the tool stops it.
    if (pinningBirths && pins.length < pins.room.length) pins.push(block);
    ledgerLock.release();
}

void freed(const void* block)
{
    ledgerLock.take();
    if (auto entry = ledger.find(block))
    {
        rate(*entry, Standing.settled);
        ledger.remove(block);
    }
    ledgerLock.release();
}
