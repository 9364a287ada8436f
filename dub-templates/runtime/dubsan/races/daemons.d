/**
 * Leaves the collector and the thread list standing while a daemon thread still runs. druntime would finalize that
 * thread's objects and unmap its memory. A plain program is usually gone before the thread notices, but under a
 * checker the way out is long enough for it to crash, or to be reported.
 */
module dubsan.races.daemons;

import core.memory : GC;
import dubsan.druntime.internals : listedThreadCount;
import dubsan.platform.hook : original;
import dubsan.races.detector : hide, reveal;

extern (C) void __wrap_gc_term()
{
    // `thread_joinAll` has waited for all but the daemons.
    hide();
    daemonsRemain = listedThreadCount > 1;
    reveal();
    if (daemonsRemain)
        GC.collect(); // the finalizers of what no thread can reach still run, and are checked
    else
        original!__wrap_gc_term();
}

extern (C) void __wrap_thread_term()
{
    if (!daemonsRemain)
        original!__wrap_thread_term();
}

private __gshared bool daemonsRemain;
