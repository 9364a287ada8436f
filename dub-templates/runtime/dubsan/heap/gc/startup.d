/// Installs the hooks before druntime starts and tries each one out.
module dubsan.heap.gc.startup;

import core.thread.fiber : Fiber;
import dubsan.common.hook;
import dubsan.common.settings;
import dubsan.heap.gc.choice;
import dubsan.heap.gc.roots;
import dubsan.heap.gc.threads : noteThread;
import dubsan.heap.leaks.check : findLastLeaks;
import dubsan.heap.tool;

static if (hasFakeStacks) import dubsan.heap.stacks.fake;
static if (seesAccesses)
{
    import dubsan.heap.checked.appending;
    import dubsan.heap.stacks.fibers;
}

void installHooks() nothrow @nogc
{
    offerCollector(&findLastLeaks);
    redirect!(dubsan.heap.gc.roots);
    static if (seesAccesses)
    {
        watchFibers();
        watchAppending();
    }
    static if (hasFakeStacks)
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
        if (!fibersAreSeen) unchecked("fibers, where reports may also be false: this druntime switches out of our sight");
    }
    static if (hasFakeStacks)
        if (!scansAreSeen) unchecked("use after return, as this collector does not scan ASan's fake stacks");
    static if (seesDruntime)
        if (!scansAreSeen) unchecked("this collector's scans, which may draw false reports: they are out of our sight");
}

private:

__gshared bool scansAreSeen;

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

static if (seesAccesses) bool fibersAreSeen()
{
    scope fiber = new Fiber(function() {});
    fiber.call();
    return fiberSeen;
}
