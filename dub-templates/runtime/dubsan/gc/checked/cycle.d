/// Marking, finalizing and sweeping.
module dubsan.gc.checked.cycle;

import core.gc.gcinterface : BlkAttr;
import core.thread.threadbase;
import dubsan.gc.checked.arena;
import dubsan.gc.checked.block;
import dubsan.gc.checked.finalizers;
import dubsan.gc.checked.slots;
import dubsan.gc.roots.scan;
import dubsan.support.buffer;
public import dubsan.gc.checked.heap;
import dubsan.tools.memory : Trace;

nothrow:

/// A whole collection, with the heap locked. The command knows this name.
pragma(inline, false) extern (C) void dubsan_collect()
{
    mark(true);
    // Every finalizer runs before any block is poisoned, since druntime's and Phobos's look at other garbage.
    finalizeGarbage(fencesGarbage);
    Trace trace = void;
    trace.record();
    const death = histories.keep(trace);
    foreach (block; work[]) retire(block, State.collected, death);
    work.length = 0;
}

/// Older druntimes end with a collection that ignores threads. Daemon threads still run, so it frees nothing.
void finalizeAtExit()
{
    mark(false);
    finalizeGarbage(false);
    work.length = 0;
}

/// Runs the finalizers whose code is in `segment`.
void finalizeFrom(const void[] segment)
{
    eachLive((Block* block) {
        if (!block.has(BlkAttr.FINALIZE)) return;
        static if (ownsArrays) auto context = cast(TypeInfo) block.structType;
        else const context = block.attributes;
        if (rt_hasFinalizerInSegment(block.base, block.capacity, context, segment)) finalize(block, false);
    });
}

/// Marks what a collection would keep, and also what has a finalizer, with all that it refers to. The caller must
/// clear the marks. Weak references rest on finalizers, so until one has run they may lead to its object.
void markForTrial()
{
    work.length = 0;
    stopWorld(false);
    eachLive((Block* block) { if (block.has(BlkAttr.FINALIZE)) shade(block.start); });
    markFromRoots(true);
    resumeWorld();
}

void eachCheckedBlock(bool scanned, scope Visit visit)
{
    eachLive((Block* block) { if (block.has(BlkAttr.NO_SCAN) != scanned) visit(block.start[0 .. block.open]); });
}

private:

/// Blocks to scan, and then the garbage.
__gshared Buffer!(Block*) work;

void mark(bool withThreads)
{
    work.length = 0; // a finalizer may have thrown out of the last collection
    stopWorld();
    markFromRoots(withThreads);
    // Each thread remembers the blocks that it last appended to.
    static if (!ownsArrays) thread_processGCMarks((void* base) => int(isMarked(base)));
    resumeWorld();
}

void markFromRoots(bool withThreads)
{
    if (withThreads) eachThreadRange((memory) { scan(memory); });
    eachRange((memory) { scan(memory); });
    pinnedRoots.each((void* root, bool) { shade(root); });
    while (work.length)
    {
        auto block = work.pop();
        if (block.has(BlkAttr.STRUCTFINAL)) shade(structTypeOf(block)); // an associative array makes its own
        if (!block.has(BlkAttr.NO_SCAN)) scan(block.data);
    }
}

bool isMarked()(const void* place) { return slotAt(place) && slotAt(place).state == State.marked; }

void scan(const void[] memory)
{
    const arena = usedArena;
    foreach (word; wordsIn(memory))
        if (word - cast(size_t) arena.ptr < arena.length) shade(cast(void*) word);
}

void shade(const void* place)
{
    auto block = slotAt(place);
    if (!block || block.state != State.live) return;
    block.state = State.marked;
    if (!block.has(BlkAttr.NO_SCAN) || block.has(BlkAttr.STRUCTFINAL)) work.push(block);
}

/// Clears the marks, and leaves the unmarked blocks in `work`.
void finalizeGarbage(bool fenced)
{
    bool anyFinalizer;
    eachLive((Block* block) {
        block.isGarbage = block.state == State.live;
        if (block.isGarbage)
        {
            work.push(block);
            anyFinalizer |= block.has(BlkAttr.FINALIZE);
        }
        block.state = State.live;
    });
    if (anyFinalizer)
        foreach (block; work[])
            if (block.has(BlkAttr.FINALIZE)) finalize(block, fenced);
}
