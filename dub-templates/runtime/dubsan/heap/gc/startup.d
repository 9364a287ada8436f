/// Installs the hooks before druntime starts, tries each one out, and checks for leaks as druntime ends.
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
    offerCollector();
    redirect!(dubsan.heap.gc.roots, dubsan.heap.gc.startup);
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
        if (!fakeFramesAreScanned) unchecked("use after return, as this collector does not scan ASan's fake stacks");
}

/// The last moment at which thread-local data still counts, and the module destructors have run.
extern (C) void __wrap_gc_term()
{
    findLastLeaks();
    original!__wrap_gc_term();
}

private:

__gshared bool fakeFramesAreScanned;

shared static this()
{
    heapIsKnown();
    static if (seesAccesses) if (checked) tryAppending();
    static if (hasFakeStacks)
    {
        import core.memory : GC;

        noteThread();
        if (!checked) GC.collect();
        fakeFramesAreScanned = checked || scansSeen;
        if (!fakeFramesAreScanned) disableFakeStacks();
    }
}

static this() { noteThread(); }

static if (seesAccesses) bool fibersAreSeen()
{
    scope fiber = new Fiber(function() {});
    fiber.call();
    return fiberSeen;
}
