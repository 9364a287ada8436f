/// Makes and frees blocks, and decides when to collect.
module dubsan.gc.checked.allocation;

import dubsan.druntime.pages : gcPageSize;
import dubsan.platform.hook : original;
import core.bitop : bsf;
import core.exception : onOutOfMemoryError;
import core.gc.gcinterface : BlkAttr;
import core.memory : GC;
import core.thread.threadbase : ThreadBase;
import core.time : MonoTime;
import dubsan.gc.checked.block;
import dubsan.gc.checked.cycle;
import dubsan.gc.checked.finalizers;
import dubsan.gc.checked.slots;
import dubsan.gc.roots.threads : noteThread;
import dubsan.support.names : callerAt;
import dubsan.support.text : contains;
import dubsan.tools.memory;

nothrow:

__gshared
{
    uint disabled;
    size_t nextCollection = leastGrowth;
    GC.ProfileStats profile;
}

ulong allocatedByThread;

/// The number that this thread's blocks get. It is 0 on all but the thread that runs the tests.
ushort currentTest;

/// Told of each allocation by the thread that runs the tests, with the heap unlocked.
__gshared void function(const ref Trace, uint attributes, const TypeInfo) nothrow @nogc onAllocation;

/// Told when that thread removes a root or a range.
__gshared void function() nothrow @nogc onUnrooting;

/// Whether druntime is running, so that every thread which allocates should be known to it.
__gshared bool expectsAttachedThreads;

/// Takes the heap's lock, which a finalizer may not ask for.
void enterHeap() @nogc
{
    if (finalizing) dubsan_finalizer_allocates();
    heapLock.take();
}

/// A block that takes `size` bytes of the stock collector's, of which the program may use `open`.
/// `pin` keeps it from another thread's collection, while the caller has only its record. The command knows this name.
pragma(inline, false)
extern (C) Block* dubsan_allocate(size_t size, size_t open, uint attributes, const TypeInfo type, out void* pin)
{
    static if (hasFakeStacks) noteThread();
    if (size > size_t.max / 2 || open > size) onOutOfMemoryError();
    const alignment = alignmentOf(attributes);
    auto capacity = capacityFor(size, alignment);
    const hasPrefix = attributes & BlkAttr.APPENDABLE && capacity >= gcPageSize;
    if (hasPrefix && alignment > largePrefix) capacity = capacityFor(size + alignment + 1, alignment);
    Trace trace = void;
    if (seesDruntime && !onAllocation) trace.clear(); // Valgrind keeps the stacks for its own reports
    else trace.record();
    enterHeap();
    if (liveBytes + capacity > nextCollection && !disabled) collectLocked();
    auto block = takeSlot(capacity, alignment);
    if (!block) block = takeLastSlot(capacity, alignment);

    block.state = State.live;
    block.attributes = cast(ubyte) attributes;
    block.birth = histories.keep(trace);
    block.open = open;
    block.test = currentTest;
    auto slot = block.start[0 .. capacity];
    if (hasPrefix) block.prefixBits = cast(ubyte) bsf(alignment);
    block.start += block.prefix;
    static if (ownsArrays) if (attributes & BlkAttr.STRUCTFINAL) block.structType = cast(void*) type;
    version (GNU) static if (!seesDruntime) if (isText(type)) block.contents = Contents.peekedText;
    blockBorn(slot, block.start[0 .. block.visible]);
    block.guardFrom(0);
    block.guardEnd();
    pin = block.start;
    heapLock.release();
    allocatedByThread += capacity;
    if (currentTest) onAllocation(trace, attributes, type);
    else if (expectsAttachedThreads && !disabled && !ThreadBase.getThis()) dubsan_unattached_thread(block);
    return block;
}

/// Only closures are allocated through this. The command knows this name.
extern (C) void* __wrap__d_allocmemory(size_t size)
{
    auto closure = original!__wrap__d_allocmemory(size);
    if (auto block = blockAt(closure)) block.contents = Contents.closure;
    return closure;
}

/// `GC.free`. The command knows this name.
pragma(inline, false) extern (C) void dubsan_free(void* base) @nogc
{
    if (finalizing) return;
    Trace trace = void;
    static if (seesDruntime) trace.clear();
    else trace.record();
    enterHeap();
    auto block = slotAt(base);
    if (block && block.base is base)
    {
        if (block.alive) retire(block, State.freed, histories.keep(trace));
        else reportFreedAgain(block.start);
    }
    heapLock.release();
}

void collectLocked()
{
    if (!ThreadBase.getThis()) return; // it could not stop the others, nor be scanned
    const began = MonoTime.currTime;
    dubsan_collect();
    // The quarantine takes this much memory anyway, so a heap of middling size can collect less often.
    nextCollection = 2 * liveBytes + leastGrowth + (2 * liveBytes < quarantineSize ? 2 * liveBytes : quarantineSize);

    const took = MonoTime.currTime - began;
    profile.numCollections++;
    profile.totalPauseTime = profile.totalCollectionTime += took;
    if (took > profile.maxCollectionTime) profile.maxPauseTime = profile.maxCollectionTime = took;
}

private:

enum leastGrowth = 2 << 20;

/// The collector neither stops nor scans such a thread, so it may free the block at once. The command knows this name.
pragma(inline, false) extern (C) void dubsan_unattached_thread(Block* block)
{
    static bool isReported;
    Trace trace = void;
    trace.record();
    foreach (frame; trace[]) // attaching a thread allocates its `Thread`
        if (callerAt(frame).contains("thread_attach") || callerAt(frame).contains("attachThread")) return;
    if (!isReported) reportBlock(block.start, "A thread that is not attached allocates");
    isReported = true;
}

Block* takeLastSlot(size_t capacity, size_t alignment)
{
    collectLocked();
    emptyQuarantine();
    if (auto block = takeSlot(capacity, alignment)) return block;
    heapLock.release();
    onOutOfMemoryError();
    assert(false);
}

bool isText()(const TypeInfo element) { return element is typeid(char) || element is typeid(wchar); }
