/**
 * The leak check, in steps of rising cost. While no block that a test made is alive, there is nothing to do. Nor
 * is there if a glance near the roots finds them all. Otherwise we trace references ourselves, through the whole
 * GC heap. Only a block that this does not reach is worth the tool's own scan, which has the last word and writes
 * the report.
 */
module dubsan.heap.leaks.check;

import core.stdc.stdlib : atexit;
import core.sys.posix.unistd : getpid;
import dubsan.common.settings : leaksWanted;
import dubsan.heap.leaks.ledger;
import dubsan.heap.support.mapped : Buffer;
import dubsan.heap.tool;

version (D_BetterC) {} else
{
    import dubsan.heap.gc.choice : collectGarbage, heapIsKnown, hideFreeSlots, lockHeap, unlockHeap;
    import dubsan.heap.leaks.glance : glanceFindsAll;
    import dubsan.heap.leaks.mappings : watchMappings;
    import dubsan.heap.leaks.reach : traceReferences;
    import dubsan.heap.leaks.unwinding : watchUnwinding;

    static if (hasFakeStacks) import dubsan.heap.stacks.fibers : withoutFakeStack;
}

/// Call before druntime starts.
void startLeakChecks() nothrow @nogc
{
    takeOverExitCheck();
    checking = leaksWanted;
    if (!checking) return;
    version (D_BetterC) {} else
    {
        watchUnwinding();
        watchMappings();
    }
    claimLeakChecks();
    openLedger();
    atexit(cast(ExitHandler) &atExit);
}

/// A child that a test forks holds copies of blocks that are its parent's to free.
void claimLeakChecks() nothrow @nogc { checker = getpid(); }

/// `thorough` has the tool scan even if nothing seems lost.
void findLeaks(bool thorough)
{
    if (!checking || !thorough && !watchedCount) return;
    eraseStaleReferences();
    examine(thorough);
}

/// The check that follows the module destructors. None comes after it.
void findLastLeaks()
{
    if (getpid() == checker) findLeaks(true);
    checking = false;
}

private:

__gshared bool checking, pastConstructors;
__gshared int checker;

alias ExitHandler = extern (C) void function() nothrow @nogc;

extern (C) void atExit() { findLastLeaks(); }

pragma(inline, false) void examine(bool thorough)
{
    version (D_BetterC) {} else
    {
        if (!heapIsKnown || pastConstructors && !thorough && allAreNearRoots()) return;
        collectGarbage(); // a pending finalizer may free a block, and garbage holds on to nothing
        if (!thorough && !watchedCount) return;
        lockHeap();
        scope (exit) unlockHeap();
        hideFreeSlots();
    }

    const reached = pastConstructors ? Standing.watched : Standing.settled;
    pastConstructors = true;
    version (D_BetterC)
    {
        enum anyLost = true;
        doubtAll();
    }
    else const anyLost = traceReferences(thorough, reached, &doubt);
    if (anyLost || thorough) consultTool();
    pins[][] = null;
    pins.length = doubted.length = 0;
    ledgerLock.release();
}

version (D_BetterC) {} else bool allAreNearRoots()
{
    lockHeap();
    scope (exit) unlockHeap();
    scope (exit) eraseStaleReferences();
    return glanceFindsAll();
}

/// Inverted, to be no references.
__gshared Buffer!size_t doubted;

void doubt(const void* block) nothrow @nogc { doubted.push(~cast(size_t) block); }

/// Without druntime we know no roots. Leaves the ledger locked, as `traceReferences` does.
version (D_BetterC) pragma(inline, false) void doubtAll()
{
    ledgerLock.take();
    ledger.each((void* block, ref Entry entry) {
        if (entry.standing == Standing.excused) pins.push(block);
        else doubt(block);
    });
}

/// Lets go of the ledger meanwhile: the tool waits for locks that a thread inside `malloc` may hold.
pragma(inline, false) void consultTool()
{
    enum birthsDuringScan = 16 * 1024;
    pins.reserve(birthsDuringScan);
    pinningBirths = true;
    ledgerLock.release();
    const before = reportCount;
    eraseStaleReferences();
    static if (is(typeof(&withoutFakeStack))) withoutFakeStack({ scanForLeaks(pins.room, &addStacks); });
    else scanForLeaks(pins.room, &addStacks);
    const verdict = reportCount == before ? Standing.vouchedFor : Standing.excused;
    ledgerLock.take();
    pinningBirths = false;
    foreach (block; doubted[])
        if (auto entry = ledger.find(cast(void*) ~block)) rate(*entry, verdict);
}

/// A sanitizer's stack for a block that a library allocated stops short. The runner swaps in the whole one.
void addStacks() nothrow @nogc
{
    static if (!seesDruntime)
    {
        import dubsan.heap.traces.cycles : printCycles;
        import dubsan.heap.traces.report : Report;

        const report = Report.current;
        uint[200] shown = void;
        size_t count;
        ledgerLock.take();
        printCycles(report, doubted[]);
        nextBlock: foreach (block; doubted[])
        {
            const entry = ledger.find(cast(void*) ~block);
            if (!entry || entry.standing == Standing.vouchedFor || count == shown.length) continue;
            foreach (birth; shown[0 .. count])
                if (birth == entry.birth) continue nextBlock;
            report.print("Whole stack of a block of %zu bytes:\n", entry.size);
            report.printStack(births[shown[count++] = entry.birth]);
        }
        ledgerLock.release();
    }
}

/// Finished calls leave pointers below the stack's top and in the registers that `memmove` uses. Either would
/// keep a lost block alive until some later test.
pragma(inline, false) void eraseStaleReferences() nothrow @nogc
{
    import core.stdc.string : memmove;

    ubyte[16 * 1024] below = void;
    explicit_bzero(below.ptr, below.length);
    __gshared move = &memmove; // a call that the compiler cannot drop
    move(below.ptr, below.ptr + 1024, 256);
    move(below.ptr, below.ptr + 1024, 512);
}

extern (C) void explicit_bzero(void*, size_t) nothrow @nogc;
