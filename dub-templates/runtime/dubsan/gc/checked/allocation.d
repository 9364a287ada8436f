/// Makes and frees blocks, and decides when to collect.
module dubsan.gc.checked.allocation;

import core.bitop : bsf;
import core.exception : onInvalidMemoryOperationError, onOutOfMemoryError;
import core.gc.gcinterface : BlkAttr;
import core.memory : GC;
import core.thread.threadbase : ThreadBase;
import core.time : MonoTime;
import dubsan.gc.checked.block;
import dubsan.gc.checked.cycle;
import dubsan.gc.checked.slots;
import dubsan.gc.roots.threads : noteThread;
import dubsan.platform.memory : pageSize;
import dubsan.tools.memory;

nothrow:

__gshared
{
    uint disabled;
    size_t nextCollection = leastGrowth;
    GC.ProfileStats profile;
}

ulong allocatedByThread;

/// Takes the heap's lock, which a finalizer may not ask for.
void enterHeap() @nogc
{
    if (finalizing) onInvalidMemoryOperationError();
    heapLock.take();
}

/// A block that takes `size` bytes of the stock collector's, of which the program may use `open`.
/// The runner knows this name.
pragma(inline, false) extern (C) Block* dubsan_allocate(size_t size, size_t open, uint attributes, const TypeInfo type)
{
    static if (hasFakeStacks) noteThread();
    if (size > size_t.max / 2 || open > size) onOutOfMemoryError();
    const alignment = alignmentOf(attributes);
    auto capacity = capacityFor(size, alignment);
    const hasPrefix = attributes & BlkAttr.APPENDABLE && capacity >= pageSize;
    if (hasPrefix && alignment > largePrefix) capacity = capacityFor(size + alignment + 1, alignment);
    Trace trace = void;
    trace.record();
    enterHeap();
    if (liveBytes + capacity > nextCollection && !disabled) collectLocked();
    auto block = takeSlot(capacity, alignment);
    if (!block) block = takeLastSlot(capacity, alignment);

    block.state = State.live;
    block.attributes = cast(ubyte) attributes;
    block.birth = histories.keep(trace);
    block.open = open;
    auto slot = block.start[0 .. capacity];
    if (hasPrefix) block.prefixBits = cast(ubyte) bsf(alignment);
    block.start += block.prefix;
    static if (ownsArrays) if (attributes & BlkAttr.STRUCTFINAL) block.structType = cast(void*) type;
    version (GNU) static if (!seesDruntime) block.peekedAt = isText(type);
    blockBorn(slot, block.start[0 .. block.visible]);
    block.guardFrom(0);
    block.guardEnd();
    heapLock.release();
    allocatedByThread += capacity;
    return block;
}

/// `GC.free`. The runner knows this name.
pragma(inline, false) extern (C) void dubsan_free(void* base) @nogc
{
    if (finalizing) return;
    Trace trace = void;
    trace.record();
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
