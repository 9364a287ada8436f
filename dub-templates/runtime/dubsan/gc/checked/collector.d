/// The checked collector, as druntime sees it.
module dubsan.gc.checked.collector;

import core.exception : onInvalidMemoryOperationError;
import core.gc.config : config;
import core.gc.gcinterface;
import dubsan.gc.checked.condemned : pardon;
import dubsan.gc.checked.finalizers : finalizing;
import dubsan.platform.glibc : eraseDeadStack;
static import core.memory;
import core.stdc.string : memcpy, memset;
import core.thread.threadbase : ThreadBase;
import dubsan.gc.checked.allocation;
import dubsan.gc.checked.appending;
import dubsan.gc.checked.block;
import dubsan.gc.checked.cycle;
import dubsan.gc.checked.slots;
import dubsan.gc.roots.scan;

GC checkedCollector() nothrow @nogc
{
    __gshared instance = new CheckedGC;
    disabled = config.disable;
    return instance;
}

/// Has the methods of every version of the interface; those that this druntime lacks go unused.
final class CheckedGC : GC
{
    static if (ownsArrays) mixin ArrayMethods;

    @property RootIterator rootIter() @nogc { return &visitRoots; }
    @property RangeIterator rangeIter() @nogc { return &visitRanges; }

nothrow:
    void enable() { locked!(() { if (disabled) disabled--; }); }
    void disable() { locked!(() { disabled++; }); }
    void collectNoStack() { locked!finalizeAtExit; }
    void runFinalizers(const scope void[] segment) { locked!finalizeFrom(segment); }
    void minimize() { locked!(() {}); }
    size_t reserve(size_t size) { return size > size_t.max / 2 ? 0 : size; }

    void collect()
    {
        eraseDeadStack!2048(); // about as much as the frames below take, which would inherit what is there
        locked!collectLocked;
        heapLock.letOthersIn();
        rootsLock.letOthersIn();
    }

    void* malloc(size_t size, uint attributes, const TypeInfo type)
    {
        if (!size) return null;
        void* pin;
        static if (ownsArrays)
        {
            const finalizesStruct = attributes & BlkAttr.FINALIZE && type && typeid(type) is typeid(TypeInfo_Struct);
            attributes = finalizesStruct ? attributes | BlkAttr.STRUCTFINAL : attributes & ~BlkAttr.STRUCTFINAL;
            auto block = dubsan_allocate(paddedSize(size, attributes), size, attributes, type, pin);
            block.used = size;
            unseen = block;
            return block.start;
        }
        else
        {
            if (attributes & bookkept) return qalloc(size, attributes, null).base;
            return dubsan_allocate(size, size, attributes, type, pin).start;
        }
    }

    void* calloc(size_t size, uint attributes, const TypeInfo type)
    {
        return size ? memset(malloc(size, attributes, type), 0, size) : null;
    }

    BlkInfo qalloc(size_t size, uint attributes, const scope TypeInfo type)
    {
        if (!size) return BlkInfo.init;
        static if (!ownsArrays) if (type) return allocateForDruntime(size, attributes, type);
        void* pin;
        auto block = dubsan_allocate(size, 0, attributes, type, pin);
        block.openAll();
        if (!block.has(BlkAttr.NO_SCAN)) memset(block.base + size, 0, block.capacity - size);
        return block.info;
    }

    void* realloc(void* base, size_t size, uint attributes, const TypeInfo type)
    {
        static if (ownsArrays) if (attributes & (BlkAttr.APPENDABLE | BlkAttr.FINALIZE)) onInvalidMemoryOperationError();
        if (!base) return malloc(size, attributes, type);
        auto old = locked!blockFrom(base);
        if (!old || !size)
        {
            free(base);
            return null;
        }
        if (old.has(bookkept)) locked!(() => old.openAll());
        else if (!(attributes & bookkept) && cast(size_t) base % alignmentOf(attributes) == 0 && locked!resize(old, size))
        {
            if (attributes) old.attributes = cast(ubyte) attributes;
            return base;
        }
        const inherited = old.attributes & (ownsArrays ? ~(bookkept | BlkAttr.FINALIZE) : ~0);
        const kept = old.has(bookkept) ? old.capacity : old.open;
        auto moved = memcpy(malloc(size, attributes ? attributes : inherited, type), base, size < kept ? size : kept);
        free(base);
        return moved;
    }

    size_t extend(void* base, size_t least, size_t most, const TypeInfo)
    {
        return locked!(() {
            auto block = blockFrom(base);
            if (!block || !extendSlot(block, least, most)) return 0;
            block.openAll();
            return block.capacity;
        });
    }

    uint getAttr(void* base) { return changeAttributes(base, 0, 0); }
    uint setAttr(void* base, uint mask) { return changeAttributes(base, mask, 0); }
    uint clrAttr(void* base, uint mask) { return changeAttributes(base, 0, mask); }

    private int visitRoots(scope int delegate(ref Root) nothrow visit)
    {
        int stop;
        rootsLock.take();
        pinnedRoots.each((void* place, bool) {
            auto root = Root(place);
            if (!stop) stop = visit(root);
        });
        rootsLock.release();
        return stop;
    }

    private int visitRanges(scope int delegate(ref Range) nothrow visit)
    {
        int stop;
        rootsLock.take();
        eachRange((memory) {
            auto range = Range(cast(void*) memory.ptr, cast(void*) memory.ptr + memory.length);
            if (!stop) stop = visit(range);
        });
        rootsLock.release();
        return stop;
    }

@nogc:
    void free(void* base) { dubsan_free(base); }

    void* addrOf(void* place)
    {
        pardon((&place)[0 .. 1]);
        return inspect!(block => block.base)(place);
    }

    size_t sizeOf(void* base)
    {
        return inspect!((block) {
            if (block.base !is base) return 0;
            block.openAll();
            return block.capacity;
        })(base);
    }

    BlkInfo query(void* place)
    {
        return inspect!((block) {
            // An older druntime asks before each append, and says elsewhere how much it needs.
            if (ownsArrays || !block.has(BlkAttr.APPENDABLE)) block.openAll();
            return block.info;
        })(place);
    }

    bool inFinalizer() @safe { return finalizing !is null; }
    ulong allocatedInCurrentThread() { return allocatedByThread; }
    core.memory.GC.ProfileStats profileStats() @trusted { return profile; }

    core.memory.GC.Stats stats() @trusted
    {
        return typeof(return)(liveBytes, nextCollection > liveBytes ? nextCollection - liveBytes : 0, allocatedByThread);
    }

    void addRoot(void* root)
    {
        pardon((&root)[0 .. 1]);
        rootsLock.take();
        if (root) pinnedRoots.add(root, true);
        rootsLock.release();
    }

    void removeRoot(void* root)
    {
        rootsLock.take();
        pinnedRoots.remove(root);
        rootsLock.release();
        if (currentTest) onUnrooting();
    }

    void addRange(void* start, size_t size, const TypeInfo)
    {
        noteRange(start, size);
        if (start) pardon(start[0 .. size]);
    }

    void removeRange(void* start)
    {
        forgetRange(start);
        if (currentTest) onUnrooting();
    }

    void initThread(ThreadBase) {}
    void cleanupThread(ThreadBase) {}
}

nothrow:

/// Calls `action` with the heap locked.
auto locked(alias action, Args...)(Args args)
{
    enterHeap();
    scope (success) heapLock.release(); // whatever throws has let go already
    return action(args);
}

private:

/// The attributes of a block that has a length or a type beside its data.
enum bookkept = BlkAttr.APPENDABLE | BlkAttr.STRUCTFINAL;

/// What `action` makes of the block at `place`, or nothing if there is none.
auto inspect(alias action)(void* place)
{
    if (!place) return typeof(action(blockAt(place))).init;
    enterHeap();
    scope (success) heapLock.release();
    auto block = blockAt(place);
    return block ? action(block) : typeof(return).init;
}

uint changeAttributes(void* base, uint set, uint clear)
{
    return inspect!((block) {
        if (block.base !is base) return 0;
        if ((set | clear) & bookkept) block.openAll();
        const old = block.attributes;
        block.attributes = cast(ubyte)((old | set) & ~clear);
        return old;
    })(base);
}

/// Whether a block could take a new size where it is, as the stock collector's would.
bool resize(Block* block, size_t size)
{
    const capacity = block.capacity;
    if (size < capacity / 2 || size > capacity && !extendSlot(block, size - capacity, size - capacity)) return false;
    block.openTo(size);
    return true;
}
