/// The hooks that ThreadSanitizer, helgrind and DRD all need.
module dubsan.races.hooks;

import dubsan.platform.hook : redirect;
import dubsan.races.rwmutex : watchReadWriteMutexes;
import dubsan.races.schedule.loops : prepareLoops;
import dubsan.races.schedule.pauses : claimTestThread;
import dubsan.races.schedule.plan : planTest, readPlan;
import dubsan.races.schedule.pools : preparePools, stopSubmitting;
static import dubsan.races.files;
static import dubsan.races.collector, dubsan.races.daemons, dubsan.races.joins, dubsan.races.locks,
    dubsan.races.mailboxes, dubsan.races.singletons, dubsan.races.spinlocks, dubsan.races.tasks,
    dubsan.races.waits;

/// Call from a C constructor.
void install() nothrow @nogc
{
    with (dubsan.races)
    {
        redirect!(collector, daemons, joins, locks, singletons, spinlocks, waits);
        collector.Collector.install();
        mailboxes.exemptNodeLock();
    }
    claimTestThread();
    readPlan();
    preparePools();
    prepareLoops();
    watchReadWriteMutexes();
}

void beginTest() nothrow @nogc
{
    stopSubmitting();
    planTest();
}

void verify(scope void delegate(const(char)[]) nothrow @nogc unchecked)
{
    dubsan.races.singletons.makeEarly();
    if (!dubsan.races.collector.Collector.active)
        unchecked("GC memory, where reports may be false: the program replaced the collector after it started");
    if (!dubsan.races.locks.runtimeLocksAreHidden)
        unchecked("races between threads that do not overlap: we cannot hide druntime's own locks");
    if (!dubsan.races.tasks.statusIsAnnotated)
        unchecked("std.parallelism, where reports may be false: we do not know how this Phobos marks a task done");
}
