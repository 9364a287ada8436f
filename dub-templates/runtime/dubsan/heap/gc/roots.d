/// Where a trace starts, under any collector: threads, fibers, their fake stacks, and registered ranges.
module dubsan.heap.gc.roots;

import core.thread.threadbase : ScanType, thread_scanAllType;
import dubsan.common.hook;
import dubsan.heap.gc.threads : eachThreadObject;
import dubsan.heap.support.lock;
import dubsan.heap.support.table;
import dubsan.heap.tool;

static if (hasFakeStacks) import dubsan.heap.stacks.fake : eachFakeFrame;

nothrow:

alias Visit = void delegate(const(void)[] memory) nothrow;

/// Guards every table of roots. It is held while the world is stopped, so no thread stops halfway through one.
__gshared Lock rootsLock;

/// Whether a thread that waits for a lock now might wait for ever.
__gshared bool worldIsStopped;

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

void eachRange(scope Visit visit)
{
    ranges.each((void* start, size_t size) { if (size) visit(start[0 .. size]); });
}

/// Stacks, registers and thread-local data. The world must be stopped.
void eachThreadRange(scope Visit visit)
{
    eachThreadObject(visit);
    thread_scanAllType((ScanType type, void* from, void* to) {
        visit(from[0 .. to - from]);
        static if (hasFakeStacks) if (type == ScanType.stack) eachFakeFrame(from[0 .. to - from], visit);
    });
}

/// Reports each range whose memory is gone, as the collector is about to read it. The runner knows this name.
pragma(inline, false) extern (C) void dubsan_check_ranges() @nogc
{
    static if (seesAccesses)
    {
        import dubsan.heap.checked.arena : inArena;

        rootsLock.take();
        ranges.each((void* start, ref size_t size) {
            if (!size || !isGone(start) || inArena(start)) return;
            size = 0; // once is enough
            reportStaleRange(start);
        });
        rootsLock.release();
    }
}

void stopWorld()
{
    rootsLock.take();
    dubsan_check_ranges();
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
        import dubsan.heap.gc.stock : defineMarks;

        defineMarks();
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
