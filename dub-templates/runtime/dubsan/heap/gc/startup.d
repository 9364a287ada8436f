/// Installs the hooks before druntime starts and tries each one out.
module dubsan.heap.gc.startup;

import core.thread.fiber : Fiber;
import dubsan.common.hook;
import dubsan.common.settings;
import dubsan.heap.gc.choice;
import dubsan.heap.gc.roots;
import dubsan.heap.gc.threads : noteThread;
import dubsan.heap.leaks.check : findLastLeaks;
import dubsan.heap.stacks.fibers;
import dubsan.heap.support.lock : holdAcrossForks;
import dubsan.heap.tool;

static if (hasFakeStacks) import dubsan.heap.stacks.fake;
static if (seesAccesses) import dubsan.heap.checked.appending;

void installHooks() nothrow @nogc
{
    offerCollector(&findLastLeaks);
    redirect!(dubsan.heap.gc.roots);
    watchFibers();
    guardForks();
    static if (seesAccesses) watchAppending();
    static if (seesAccesses && hasFakeStacks)
    {
        import dubsan.heap.checked.describe : describeBlocksInReports;

        describeBlocksInReports();
    }
}

/// Names what this program, or its druntime, keeps us from checking.
void verifyHooks(scope void delegate(const(char)[]) nothrow @nogc unchecked)
{
    if (!heapIsKnown && leaksWanted) unchecked("leaks, as the package has a collector of its own");
    static if (seesAccesses)
    {
        if (!checked && !stockCollector) unchecked("GC memory, as the package chooses its collector with `gcopt=gc:`");
        if (checked && !exactArrays)
            unchecked("overflows into an array's spare capacity, as this druntime appends out of our sight");
    }
    if (!fibersAreSeen) unchecked("fibers, where reports may also be false: this druntime switches out of our sight");
    static if (seesAccesses && hasFakeStacks)
        if (!scansAreSeen) unchecked("use after return, as this collector does not scan ASan's fake stacks");
    static if (seesDruntime)
        if (!scansAreSeen) unchecked("this collector's scans, which may draw false reports: they are out of our sight");
}

private:

__gshared bool scansAreSeen;

/// A child must not inherit a lock from a thread that it lacks. The stock collector does the same for its own.
void guardForks() nothrow @nogc
{
    static if (seesAccesses) import dubsan.heap.checked.cycle : heapLock;

    holdAcrossForks!rootsLock();
    static if (seesAccesses) holdAcrossForks!heapLock();
}

shared static this()
{
    heapIsKnown();
    noteThread();
    static if (seesAccesses)
    {
        if (checked) tryAppending();
        else collectGarbage();
        scansAreSeen = checked || scansSeen;
    }
    static if (hasFakeStacks) if (!scansAreSeen) disableFakeStacks();
}

static this() { noteThread(); }

bool fibersAreSeen()
{
    scope fiber = new Fiber(function() {});
    fiber.call();
    return fiberSeen;
}
