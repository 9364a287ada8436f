/// Runs finalizers, and reports those that break the collector's rules.
module dubsan.gc.checked.finalizers;

import core.exception : onInvalidMemoryOperationError;
import core.gc.gcinterface : BlkAttr;
import dubsan.druntime.destructors;
import dubsan.gc.checked.block;
import dubsan.gc.checked.heap;
import dubsan.support.buffer;
import dubsan.tools.memory;
import dubsan.tools.report : Report;

nothrow:

/// Whether a finalizer of the user's is kept from the garbage that its object refers to.
__gshared bool fencesGarbage;

/// Whether an `Error` from a finalizer is a finding, because no code of the user's is there to catch it.
bool reportsThrowing;

/// The block whose finalizer this thread is running.
Block* finalizing;

/// Runs the finalizer of `block`. If that throws, so does this, with the heap unlocked.
void finalize(Block* block, bool fenced)
{
    // Compilers drop a handler around a call that they know to be nothrow.
    alias Throwing = extern (C) void function(Block*, uint);
    __gshared Throwing mayThrow = &dubsan_finalize;
    const attributes = block.attributes;
    destructor = destructorIn(block);
    if (fenced && destructor.isUsers && !destructor.mayUseGarbage) fenceGarbage(block);
    block.attributes &= ~BlkAttr.FINALIZE;
    finalizing = block;
    isReported = false;
    try mayThrow(block, attributes);
    catch (Throwable thrown)
    {
        if (reportsThrowing && destructor.isUsers && !isReported) dubsan_finalizer_throws(thrown);
        endFinalizer();
        heapLock.release();
        throw cast(Error) cast(void*) thrown;
    }
    endFinalizer();
}

/// Fails as the stock collector does when a finalizer calls it. The command knows this name.
pragma(inline, false) extern (C) void dubsan_finalizer_allocates() @nogc
{
    if (destructor.isUsers) reportBlock(finalizing.start, "A finalizer calls the collector");
    isReported = true;
    onInvalidMemoryOperationError();
}

/// Whether the running finalizer may not touch `block`.
bool isFenced(const Block* block) @nogc
{
    foreach (other; fencedBlocks[])
        if (other is block) return finalizing !is null;
    return false;
}

/// Adds to a report where the running finalizer's object came from.
void describeFinalizedObject(const Report report) @nogc
{
    report.print("%s:\n", "The finalized object was made here".ptr);
    report.printStack(histories[finalizing.birth]);
}

extern (C) static if (ownsArrays) int rt_hasFinalizerInSegment(void*, size_t, const TypeInfo, const scope void[]);
else int rt_hasFinalizerInSegment(void*, size_t, uint, const scope void[]);

private:

__gshared
{
    Destructor destructor; /// of the running finalizer
    bool isReported; /// ditto
    Buffer!(Block*) fencedBlocks;
    size_t reportsBeforeFence;
}

extern (C) static if (ownsArrays) void rt_finalizeFromGC(void*, size_t, uint, const TypeInfo);
else void rt_finalizeFromGC(void*, size_t, uint);

/// The command knows this name.
pragma(inline, false) extern (C) void dubsan_finalize(Block* block, uint attributes)
{
    static if (ownsArrays)
    {
        const size = attributes & BlkAttr.APPENDABLE ? block.used : block.open;
        rt_finalizeFromGC(block.start, size, attributes, cast(TypeInfo) block.structType);
    }
    else rt_finalizeFromGC(block.base, block.capacity, attributes);
    isReported = false; // also keeps this frame on the stack, which a tail call would not
}

/// The command knows this name.
pragma(inline, false) extern (C) void dubsan_finalizer_throws(Throwable thrown)
{
    import core.stdc.stdio : fprintf, stderr;

    for (auto link = thrown; link; link = link.next)
    {
        const name = typeid(link).name;
        fprintf(stderr, "%.*s@%.*s(%zu): %.*s\n", cast(int) name.length, name.ptr, cast(int) link.file.length, link.file.ptr,
            link.line, cast(int) link.msg.length, link.msg.ptr);
    }
    reportBlock(finalizing.start, "A finalizer throws");
    isReported = true;
}

Destructor destructorIn(Block* block)
{
    mute();
    scope (exit) unmute();
    if (block.has(BlkAttr.STRUCTFINAL)) return destructorOf(cast(TypeInfo) structTypeOf(block));
    return block.open >= __traits(classInstanceSize, Object) ? destructorOfObject(block.start) : Destructor.init;
}

/// Only the garbage that `owner` itself refers to. What a finalizer finds through `malloc` memory or a global table is a
/// weak reference, which that garbage's own finalizer would have removed.
void fenceGarbage(Block* owner)
{
    reportsBeforeFence = reportCount;
    if (owner.has(BlkAttr.NO_SCAN)) return;
    mute();
    foreach (size_t word; wordsIn(owner.data[destructor.inheritedSize < $ ? destructor.inheritedSize : $ .. $]))
    {
        static if (seesDruntime) expose((&word)[0 .. 1]);
        auto block = blockAt(cast(void*) word);
        if (!block || block is owner || !block.isGarbage || block.loss || mayBeCounter(block) || hasListeners(block)) continue;
        fencedBlocks.push(block);
        fence(block.start[0 .. block.visible]);
    }
    unmute();
}

/// Tests count destructors in a captured variable or a `new int`. The stock collector lets that pass, as it hands out no
/// memory while finalizers run.
bool mayBeCounter(Block* block)
{
    const isNumber = block.has(BlkAttr.NO_SCAN) && !block.has(BlkAttr.APPENDABLE) && block.open <= size_t.sizeof;
    return isNumber || block.contents == Contents.closure;
}

bool hasListeners(Block* block)
{
    const isObject = block.has(BlkAttr.FINALIZE) && !block.has(BlkAttr.STRUCTFINAL | BlkAttr.APPENDABLE);
    return isObject && block.open >= __traits(classInstanceSize, Object) && hasMonitor(block.start);
}

void endFinalizer()
{
    foreach (index, block; fencedBlocks[])
    {
        unfence(block.start[0 .. block.visible]);
        static if (seesDruntime)
            if (index < 100 && reportCount != reportsBeforeFence) describeFinalizedObject(Report.about(block.data));
    }
    fencedBlocks.length = 0;
    finalizing = null;
}
