/// The collector that the program ends up with: ours, druntime's, or one of its own.
module dubsan.gc.choice;

import core.gc.config : config;
import core.gc.gcinterface : BlkAttr, GC;
import core.internal.gc.impl.conservative.gc : ConservativeGC;
import core.sys.posix.unistd : pause;
import dubsan.druntime.forwarder;
import dubsan.druntime.stock_gc;
import dubsan.gc.roots.scan;
import dubsan.gc.roots.threads : othersAreRunning;
import dubsan.platform.hook : divertInLibraryAt;
import dubsan.support.settings : stockCollector;
import dubsan.tools.memory;

static if (seesAccesses)
{
    import dubsan.gc.checked.allocation : disabled, expectsAttachedThreads;
    import dubsan.gc.checked.arena : inArena;
    import dubsan.gc.checked.block : blockAt;
    import dubsan.gc.checked.collector : CheckedGC, checkedCollector;
    import dubsan.gc.checked.cycle : eachCheckedBlock, heapLock;
}

nothrow:

/// Whether the program uses the checked collector.
__gshared bool checked;

/// Call before druntime starts. Ours is only the default: `gcopt=gc:` still wins.
void offerCollector(void function() atEnd) @nogc
{
    lastCheck = cast(typeof(lastCheck)) atEnd;
    static if (seesAccesses)
    {
        import core.gc.registry : registerGCFactory;

        isInHeap = &inArena;
        registerGCFactory("checked", &checkedCollector);
        if (!stockCollector) config.gc = "checked";
    }
    Forwarder!Watch.install();
}

/// Whether we can list the GC's blocks. Starts the collector if nothing has allocated yet.
bool heapIsKnown() @nogc { return Forwarder!Watch.active && (checked || stock); }

/// Not while the program has disabled collections: it may be counting on that.
void collectGarbage()
{
    static if (seesAccesses) if (checked && disabled) return;
    if (!stock || !stock.gcx.disabled) Forwarder!Watch.inner.collect();
}

/// Holds the heap still.
void lockHeap()
{
    static if (seesAccesses) if (checked) return heapLock.take();
    lockStock();
}

/// Leaves nothing in the locked heap but live blocks that a leak checker could take for a reference.
void hideFreeSlots()
{
    static if (seesDruntime) if (!checked) eraseFreeSlots();
}

/// The block that `place` points into, if it may hold pointers. The heap must be locked.
const(void)[] scannedBlockAt(void* place)
{
    static if (seesAccesses)
        if (checked)
        {
            auto block = blockAt(place);
            return block && !block.has(BlkAttr.NO_SCAN) ? block.start[0 .. block.open] : null;
        }
    const block = stock.gcx.getInfo(place);
    return block.attr & BlkAttr.NO_SCAN ? null : block.base[0 .. block.size];
}

void unlockHeap()
{
    static if (seesAccesses) if (checked) return heapLock.release();
    unlockStock();
}

/// Visits the blocks that may hold pointers, or else those that may not. The heap must be locked.
void eachBlock(bool scanned, scope Visit visit)
{
    static if (seesAccesses) if (checked) return eachCheckedBlock(scanned, visit);
    eachStockBlock(scanned, visit);
}

private __gshared void function() nothrow @nogc lastCheck;

/// Sees druntime end, and keeps our list of ranges in step with that of a collector which is not ours.
private struct Watch
{
static nothrow @nogc:
    void attach(GC inner)
    {
        static if (seesAccesses) checked = cast(CheckedGC) inner !is null;
        stock = cast(ConservativeGC) inner;
    }

    // The last leak check follows the module destructors. An older druntime then collects what only
    // thread-local data refers to, so there it cannot wait until the very end.
    void detach()
    {
        static if (seesAccesses) expectsAttachedThreads = false;
        lastCheck();
        if (!stillInUse) return;
        ExitGate.isExiting = true;
        Forwarder!ExitGate.takeOver(Forwarder!Watch.inner);
    }

    // druntime does not wait for daemon threads, and would finalize and unmap what they are using. That seldom
    // shows under `dub test`, which is gone a moment later, but a checker is slower to leave.
    alias stillInUse = othersAreRunning;

    void collectNoStack()(GC inner)
    {
        lastCheck();
        (cast(void delegate() nothrow @nogc)(stillInUse ? &inner.collect : &inner.collectNoStack))();
    }

    void addRange(GC inner, void* start, size_t size, const TypeInfo type)
    {
        inner.addRange(start, size, type);
        if (!checked) noteRange(start, size);
        // druntime registers a library's data before it runs any of its code.
        rootsLock.take();
        divertInLibraryAt(start);
        rootsLock.release();
    }

    void removeRange(GC inner, void* start)
    {
        if (!checked) forgetRange(start);
        inner.removeRange(start);
    }
}

/// Once druntime has ended, a daemon thread that turns to the collector waits there for the process to end.
private struct ExitGate
{
static nothrow @nogc:
    bool isExiting; /// whether this thread is the one that ends it

    void enter() { while (!isExiting) pause(); }
    void leave() {}
}
