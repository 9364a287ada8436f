/// druntime shares the fields of a `Thread` through atomics, signals and a lock that we hide.
/// Those that a subclass adds are the user's, and stay checked.
module dubsan.races.valgrind.threads;

import core.thread : Thread;
import dubsan.platform.hook : original;
import dubsan.races.detector;
import threadbase = core.thread.threadbase;

pragma(mangle, "__wrap_" ~ Thread.start.mangleof) extern (C) void* start(void* thread)
{
    exemptFields(thread);
    if (auto starter = Thread.getThis) // the main thread was never started
        exemptFields(cast(void*) starter);
    exemptVariable!(threadbase, "multiThreadedFlag");
    exemptVariable!(threadbase.ThreadBase, "sm_tlen");
    exemptVariable!(threadbase.ThreadBase, "sm_tbeg");
    return original!start(thread);
}

private void exemptFields(void* thread) nothrow @nogc
{
    exempt(thread[0 .. __traits(classInstanceSize, Thread)]);
}
