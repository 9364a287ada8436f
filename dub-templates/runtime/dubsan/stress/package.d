/// Provokes the collector, so that a test which never collects still shows the defects that a collection would.
module dubsan.stress;

import core.gc.gcinterface : BlkAttr;
import dubsan.druntime.destructors : destructorOf;
import dubsan.gc.checked.allocation;
import dubsan.gc.checked.condemned;
import dubsan.gc.checked.finalizers : fencesGarbage, reportsThrowing;
import dubsan.gc.checked.slots : liveBytes;
import dubsan.gc.choice : checked, collectGarbage;
import dubsan.leaks.ledger : openLedger;
import dubsan.platform.breakpoints : reclaimBreakpoints;
import dubsan.platform.glibc : eraseStaleReferences;
import dubsan.stress.schedule;
import dubsan.support.settings;
import dubsan.support.stress;
import dubsan.support.table;
import dubsan.tools.memory;

/// Call before druntime starts.
void prepareStress() nothrow @nogc
{
    level = chosenStress;
    seed = chosenSeed;
    if (level == Stress.off || stockCollector) return;
    openLedger();
    onAllocation = &noteBlock;
    onUnrooting = &noteUnrooting;
    currentTest = 1; // for the module constructors
}

/// Call after the module constructors.
void startStress(scope void delegate(const(char)[]) nothrow @nogc unchecked)
{
    isOn = fencesGarbage = onAllocation && checked;
    if (isOn && !startTrials(level == Stress.hard ? 10 : 1, seed))
        unchecked("references that the collector cannot see, as this system does not let us set breakpoints");
}

void beginStress() nothrow @nogc
{
    if (!isOn) return;
    needsFinalizing = false;
    reportsBeforeTest = reportCount;
    if (reclaimBreakpoints) beginTrials();
}

/// Finalizes the test's garbage now, or a faulty finalizer would be charged to whichever test collects next.
void endStress()
{
    if (!isOn) return;
    endTrials();
    static if (seesDruntime) if (reportCount != reportsBeforeTest) describeHiddenBlocks();
    reportsBeforeTest = reportCount;
    if (!needsFinalizing) return;
    needsFinalizing = false;

    // Compilers drop a handler around a call that they know to be nothrow.
    __gshared void function() mayThrow = &collectGarbage;
    eraseStaleReferences();
    reportsThrowing = true;
    try mayThrow();
    catch (Error) {} // it has been reported, unless it is none of the user's
    reportsThrowing = false;
}

private:

__gshared
{
    Stress level;
    ulong seed;
    bool isOn, needsFinalizing;
    size_t reportsBeforeTest;
    Table!bool finalizedTypes;
}

void noteBlock(const ref Trace trace, uint attributes, const TypeInfo type) nothrow @nogc
{
    noteAllocation(trace);
    if (!isOn || needsFinalizing || !(attributes & BlkAttr.FINALIZE) || type && !destructorOf(type).isUsers) return;
    // With a large heap, each type is tried only once.
    needsFinalizing = liveBytes < largeHeap || !finalizedTypes.find(cast(void*) type);
    finalizedTypes.add(cast(void*) type, true);
}
