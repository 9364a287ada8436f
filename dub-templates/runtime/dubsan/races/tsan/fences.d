/**
 * Gives `atomicFence` its meaning. TSan ignores fences, and so reports the accesses that they order.
 *
 * A fence orders nothing by itself. What came before a release fence goes out with each later atomic write of its
 * thread, and an acquire fence takes in whatever the thread's earlier atomic reads came upon. So a release fence
 * releases a tag, each write notes that tag beside its address, and each read collects the tags that it finds
 * there for the next acquire. The tables are of a fixed size, and take no lock, since a signal handler may use atomics.
 */
module dubsan.races.tsan.fences;

import core.volatile : volatileLoad, volatileStore;
import dubsan.platform.cpu : orderAccesses;
import dubsan.races.detector : acquire, hidden, release;

nothrow @nogc:

/// C11's `memory_order`, as compilers pass it to TSan.
enum Order : int { relaxed, consume, acquire, release, acquireRelease, sequential }

extern (C) void __wrap___tsan_atomic_thread_fence(Order order)
{
    __real___tsan_atomic_thread_fence(order);
    if (hidden)
        return;
    if (acquires(order))
    {
        foreach (place; unfenced.used[0 .. unfenced.count])
        {
            acquire(cast(void*) ~unfenced.inverted[place]); // for a write that did its own releasing
            unfenced.inverted[place] = 0;
        }
        unfenced.count = 0;
        acquireCollected();
    }
    if (releases(order))
    {
        if (!latestFence)
            lane = __real___tsan_atomic64_fetch_add(&lanesTaken, 1, Order.relaxed) % lanes;
        latestFence = latestFence % fencesPerLane + 1;
        release(&tags[lane][latestFence - 1]);
    }
}

/// Call before an atomic operation that may write.
void beforeWrite(const void* address)
{
    if (!latestFence || hidden)
        return;
    volatileStore(&notes[bucketOf(address)][lane], latestFence);
    orderAccesses(); // whoever sees the write must see its note
}

/// Call after an atomic operation that has read.
void afterRead(const void* address, Order order)
{
    if (hidden)
        return;
    if (!acquires(order))
        unfenced.add(address);
    orderAccesses();
    const taken = volatileLoad(&lanesTaken);
    foreach (writer; 0 .. taken < lanes ? taken : lanes)
    {
        const fence = volatileLoad(&notes[bucketOf(address)][writer]);
        if (!fence)
            continue;
        // In a lane that two threads have had, one's note may have replaced the other's.
        const Fences found = writer + lanes < taken ? Fences.max : cast(Fences)(1 << (fence - 1));
        if (acquires(order))
            acquireTags(writer, found);
        else
            collected[writer] |= found;
    }
}

private:

extern (C) void __real___tsan_atomic_thread_fence(Order order);
extern (C) ulong __real___tsan_atomic64_fetch_add(ulong* address, ulong value, Order order);

/// A set of one lane's tags.
alias Fences = ushort;

/// Each thread that makes a release fence gets a lane, and uses the tags of that lane in turn. Where a lane, a tag or
/// a bucket is used again, more is ordered than should be. That can hide a race, but never makes one up.
enum lanes = 256, fencesPerLane = 8 * Fences.sizeof, buckets = 4093;

__gshared ulong lanesTaken;
__gshared size_t[fencesPerLane][lanes] tags;

/// For the addresses in each bucket, the fence before each lane's latest write, counting from 1.
__gshared ubyte[lanes][buckets] notes;

size_t lane;
ubyte latestFence; /// counts from 1
Fences[lanes] collected;
AddressSet unfenced;

/// The atomics that this thread has read without acquiring, since its last acquire fence.
struct AddressSet
{
    enum room = 509, tries = 4;
    size_t[room] inverted; /// or the collector would take them for references
    ushort[room] used;
    size_t count;

    /// When it is nearly full, the new address replaces an older one.
    void add(const void* address) nothrow @nogc
    {
        size_t place;
        foreach (attempt; 0 .. tries)
        {
            place = (cast(size_t) address + attempt) % room;
            if (!inverted[place] || inverted[place] == ~cast(size_t) address)
                break;
        }
        if (!inverted[place] && count < room)
            used[count++] = cast(ushort) place;
        inverted[place] = ~cast(size_t) address;
    }
}

size_t bucketOf(const void* address)
{
    return cast(size_t) address % buckets;
}

bool acquires(Order order)
{
    return order != Order.relaxed && order != Order.release;
}

bool releases(Order order)
{
    return order >= Order.release;
}

void acquireCollected()
{
    foreach (writer, ref fences; collected)
    {
        acquireTags(writer, fences);
        fences = 0;
    }
}

void acquireTags(size_t writer, Fences fences)
{
    for (size_t fence; fences >> fence; fence++)
        if (fences >> fence & 1)
            acquire(&tags[writer][fence]);
}
