/// Where a trace starts, under any collector: threads, fibers, their fake stacks, and registered ranges.
module dubsan.gc.roots.scan;

import core.thread.threadbase : ScanType, thread_scanAllType;
import dubsan.druntime.stock_gc : eachMarkBitmap;
import dubsan.gc.roots.threads : eachThreadObject;
import dubsan.platform.hook;
public import dubsan.gc.roots.lock;
public import dubsan.support.buffer : Visit;
import dubsan.support.table;
import dubsan.tools.memory;

static if (hasFakeStacks) import dubsan.gc.roots.fake_stacks : eachFakeFrame;

nothrow:

/// Whether an address is in the checked collector's heap, where a range may outlive its block without harm.
__gshared bool function(const void*) nothrow @nogc isInHeap;

/// How often druntime's calls have come through our wrappers.
__gshared size_t scansSeen;

void noteRange(const void* start, size_t size) @nogc
{
    if (!start || !size) return;
    rootsLock.take();
    ranges.add(start, size);
    rootsLock.release();
}

void forgetRange(const void* start) @nogc
{
    rootsLock.take();
    ranges.remove(start);
    rootsLock.release();
}

size_t rangeCount() @nogc { return ranges.length; }

void eachRange(scope Visit visit)
{
    ranges.each((void* start, size_t size) { if (size) visit(start[0 .. size]); });
}

/// Visits what may hold references in the used part of a stack, and in its fake frames. `rootsLock` must be held.
void eachPartOfStack(const void[] stack, scope Visit visit)
{
    static if (seesDruntime) eachInitializedPart(stack, visit);
    else
    {
        visit(stack);
        eachFakeFrame(stack, visit);
    }
}

/// Stacks, registers and thread-local data. The world must be stopped.
void eachThreadRange(scope Visit visit)
{
    eachThreadObject(visit);
    thread_scanAllType((ScanType type, void* from, void* to) {
        if (type == ScanType.stack) eachPartOfStack(from[0 .. to - from], visit);
        else visit(from[0 .. to - from]);
    });
}

/// Reports each range whose memory is gone, as the collector is about to read it. The command knows this name.
pragma(inline, false) extern (C) void dubsan_check_ranges() @nogc
{
    static if (seesAccesses)
    {
        rootsLock.take();
        ranges.each((void* start, ref size_t size) {
            if (!size || !isGone(start) || isInHeap && isInHeap(start)) return;
            size = 0; // once is enough
            reportStaleRange(start);
        });
        rootsLock.release();
    }
}

void stopWorld(bool checksRanges = true)
{
    rootsLock.take();
    if (checksRanges) dubsan_check_ranges();
    original!__wrap_thread_suspendAll();
    worldIsStopped = true;
    mute();
}

void resumeWorld()
{
    unmute();
    worldIsStopped = false;
    original!__wrap_thread_resumeAll();
    rootsLock.release();
}

// These give any other collector the same view.
extern (C)
{
    void __wrap_thread_suspendAll() { stopWorld(); }

    void __wrap_thread_resumeAll()
    {
        // A mark that an uninitialized word set counts as uninitialized, and would taint all that the sweep decides.
        static if (seesDruntime) eachMarkBitmap((marks) { expose(marks); });
        resumeWorld();
        rootsLock.letOthersIn();
    }

    /// A collector that overlooks fake frames frees objects that only a local refers to.
    void __wrap_thread_scanAll(scope void delegate(void*, void*) nothrow scan)
    {
        scansSeen++;
        eachThreadRange((memory) { scan(cast(void*) memory.ptr, cast(void*) memory.ptr + memory.length); });
    }
}

private __gshared Table!size_t ranges;
