/// Installs the hooks before druntime starts and tries each one out.
module dubsan.checkers.gc_hooks;

import core.thread.fiber : Fiber;
import dubsan.gc.choice;
import dubsan.gc.roots.fibers;
import dubsan.gc.roots.scan;
import dubsan.gc.roots.threads : noteThread;
import dubsan.leaks.check : findLastLeaks;
import dubsan.platform.hook;
import dubsan.support.lock : holdAcrossForks;
import dubsan.support.settings;
import dubsan.tools.memory;

static if (hasFakeStacks) import dubsan.gc.roots.fake_stacks;
static if (seesAccesses) import dubsan.gc.checked.allocation, dubsan.gc.checked.appending, dubsan.gc.checked.describe;

void installHooks() nothrow @nogc
{
    offerCollector(&findLastLeaks);
    redirect!(dubsan.gc.roots.scan);
    watchFibers();
    guardForks();
    static if (seesAccesses) watchAppending();
    static if (seesAccesses && hasFakeStacks) describeBlocksInReports();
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
    static if (seesAccesses) import dubsan.gc.checked.cycle : heapLock;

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
        expectsAttachedThreads = true;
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
