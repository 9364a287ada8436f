/**
 * The leak check, in steps of rising cost. While no block that a test made is alive, there is nothing to do. Nor
 * is there if a shallow search from the roots finds them all. Otherwise we trace references ourselves, through the whole
 * GC heap. Only a block that this does not reach is worth the tool's own scan, which has the last word and writes
 * the report.
 */
module dubsan.leaks.check;

import core.stdc.stdlib : atexit;
import core.sys.posix.unistd : getpid;
import dubsan.leaks.ledger;
import dubsan.platform.glibc : eraseStaleReferences;
import dubsan.support.buffer : Buffer;
import dubsan.support.settings : leaksWanted;
import dubsan.tools.memory;

static if (!seesDruntime) import dubsan.leaks.cycles : printCycles;
static if (!seesDruntime) import dubsan.tools.report : Report;

version (D_BetterC) {} else
{
    import dubsan.gc.choice : collectGarbage, heapIsKnown, hideFreeSlots, lockHeap, unlockHeap;
    import dubsan.leaks.shallow_search : shallowSearchFindsAll;
    import dubsan.gc.roots.mappings : watchMappings;
    import dubsan.leaks.reach : traceReferences;
    import dubsan.gc.roots.threads : atThreadEnd;
    import dubsan.leaks.thread_locals : dropThreadLocals;
    import dubsan.leaks.unwinding : watchUnwinding;

    static if (hasFakeStacks) import dubsan.gc.roots.fibers : withoutFakeStack;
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
        static if (seesDruntime) atThreadEnd = &dropThreadLocals;
    }
    claimLeakChecks();
    openLedger();
    atexit(cast(ExitHandler) &dubsan_check_at_exit);
}

/// A child that a test forks holds copies of blocks that are its parent's to free.
void claimLeakChecks() nothrow @nogc { checker = getpid(); }

/// `thorough` has the tool scan even if nothing seems lost.
void findLeaks(bool thorough)
{
    if (!checking || !thorough && !watchedCount) return;
    eraseStaleReferences();
    examine(thorough);
    eraseStaleReferences(); // the check has handled every block, and later frames would inherit those addresses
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

extern (C) void dubsan_check_at_exit() { findLastLeaks(); }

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

    const reached = pastConstructors ? LeakStatus.watched : LeakStatus.settled;
    pastConstructors = true;
    version (D_BetterC)
    {
        enum anyLost = true;
        suspectAll();
    }
    else const anyLost = traceReferences(thorough, reached, &suspect);
    if (anyLost || thorough) consultTool();
    pins[][] = null;
    pins.length = suspects.length = 0;
    ledgerLock.release();
}

version (D_BetterC) {} else bool allAreNearRoots()
{
    lockHeap();
    scope (exit) unlockHeap();
    scope (exit) eraseStaleReferences();
    return shallowSearchFindsAll();
}

/// Inverted, to be no references.
__gshared Buffer!size_t suspects;

void suspect(const void* block) nothrow @nogc { suspects.push(~cast(size_t) block); }

/// Without druntime we know no roots. Leaves the ledger locked, as `traceReferences` does.
version (D_BetterC) pragma(inline, false) void suspectAll()
{
    ledgerLock.take();
    ledger.each((void* block, ref Allocation entry) {
        if (entry.status == LeakStatus.excused) pins.push(block);
        else suspect(block);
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
    const verdict = reportCount == before ? LeakStatus.reachedByTool : LeakStatus.excused;
    ledgerLock.take();
    pinningBirths = false;
    foreach (block; suspects[])
        if (auto entry = ledger.find(cast(void*) ~block)) setStatus(*entry, verdict);
}

/// A sanitizer's stack for a block that a library allocated stops short. The command swaps in the whole one.
void addStacks() nothrow @nogc
{
    static if (!seesDruntime)
    {
        const report = Report.current;
        uint[200] shown = void;
        size_t count;
        ledgerLock.take();
        printCycles(report, suspects[]);
        nextBlock: foreach (block; suspects[])
        {
            const entry = ledger.find(cast(void*) ~block);
            if (!entry || entry.status == LeakStatus.reachedByTool || count == shown.length) continue;
            foreach (birth; shown[0 .. count])
                if (birth == entry.birth) continue nextBlock;
            report.print("Whole stack of a block of %zu bytes:\n", entry.size);
            report.printStack(births[shown[count++] = entry.birth]);
        }
        ledgerLock.release();
    }
}
