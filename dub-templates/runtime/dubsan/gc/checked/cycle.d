/// Marking, finalizing and sweeping.
module dubsan.gc.checked.cycle;

import core.gc.gcinterface : BlkAttr;
import core.thread.threadbase;
import dubsan.gc.checked.arena;
import dubsan.gc.checked.block;
import dubsan.gc.checked.slots;
import dubsan.gc.roots.scan;
import dubsan.support.buffer;
import dubsan.support.lock;
import dubsan.support.table;
import dubsan.tools.memory : Depot, Trace;

nothrow:

__gshared Lock heapLock;

/// Where blocks were allocated and freed.
__gshared Depot histories;

/// What `GC.addRoot` was given. Guarded by `rootsLock`.
__gshared Table!bool pinnedRoots;

/// Whether this thread is running finalizers.
bool finalizing;

/// A whole collection, with the heap locked. The runner knows this name.
pragma(inline, false) extern (C) void dubsan_collect()
{
    mark(true);
    // Every finalizer runs before any block is poisoned: many look at other garbage, and get away with it.
    finalizeGarbage();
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
    finalizeGarbage();
    work.length = 0;
}

/// Runs the finalizers whose code is in `segment`.
void finalizeFrom(const void[] segment)
{
    eachLive((Block* block) {
        if (!block.has(BlkAttr.FINALIZE)) return;
        static if (ownsArrays) auto context = cast(TypeInfo) block.structType;
        else const context = block.attributes;
        if (rt_hasFinalizerInSegment(block.base, block.capacity, context, segment)) finalize(block);
    });
}

void eachCheckedBlock(bool scanned, scope Visit visit)
{
    eachLive((Block* block) { if (block.has(BlkAttr.NO_SCAN) != scanned) visit(block.start[0 .. block.open]); });
}

private:

/// Blocks to scan, and then the garbage.
__gshared Buffer!(Block*) work;

void eachLive(Visitor)(scope Visitor visit)
{
    eachSpan((Span* span) {
        if (span.live)
            foreach (ref block; span.blocks[0 .. span.count])
                if (block.alive) visit(&block);
    });
}

void mark(bool withThreads)
{
    stopWorld();
    if (withThreads) eachThreadRange((memory) { scan(memory); });
    eachRange((memory) { scan(memory); });
    pinnedRoots.each((void* root, bool) { shade(root); });
    while (work.length)
    {
        auto block = work.pop();
        if (block.has(BlkAttr.STRUCTFINAL)) shade(structTypeOf(block)); // an associative array makes its own
        if (!block.has(BlkAttr.NO_SCAN)) scan(block.start[0 .. block.open]);
    }
    // Each thread remembers the blocks that it last appended to.
    static if (!ownsArrays) thread_processGCMarks((void* base) => int(isMarked(base)));
    resumeWorld();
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

void* structTypeOf(Block* block)
{
    static if (ownsArrays) return block.structType;
    else return (cast(void**)(block.prefix ? block.start : block.base + block.capacity))[-1];
}

/// Clears the marks, and leaves the unmarked blocks in `work`.
void finalizeGarbage()
{
    bool anyFinalizer;
    eachLive((Block* block) {
        if (block.state == State.live)
        {
            work.push(block);
            anyFinalizer |= block.has(BlkAttr.FINALIZE);
        }
        block.state = State.live;
    });
    if (anyFinalizer)
        foreach (block; work[])
            if (block.has(BlkAttr.FINALIZE)) finalize(block);
}

/// If the finalizer throws, so does this, with the heap unlocked.
void finalize(Block* block)
{
    static void call(Block* block, uint attributes)
    {
        static if (ownsArrays)
        {
            const size = attributes & BlkAttr.APPENDABLE ? block.used : block.open;
            rt_finalizeFromGC(block.start, size, attributes, cast(TypeInfo) block.structType);
        }
        else rt_finalizeFromGC(block.base, block.capacity, attributes);
    }

    // Compilers drop a handler around a call that they know to be nothrow.
    __gshared mayThrow = cast(void function(Block*, uint)) &call;
    const attributes = block.attributes;
    block.attributes &= ~BlkAttr.FINALIZE;
    finalizing = true;
    try mayThrow(block, attributes);
    catch (Throwable thrown)
    {
        finalizing = false;
        work.length = 0;
        heapLock.release();
        throw cast(Error) cast(void*) thrown;
    }
    finalizing = false;
}

extern (C) static if (ownsArrays)
{
    void rt_finalizeFromGC(void*, size_t, uint, const TypeInfo);
    int rt_hasFinalizerInSegment(void*, size_t, const TypeInfo, const scope void[]);
}
else
{
    void rt_finalizeFromGC(void*, size_t, uint);
    int rt_hasFinalizerInSegment(void*, size_t, uint, const scope void[]);
}
