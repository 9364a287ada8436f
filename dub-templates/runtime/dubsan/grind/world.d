/**
 * Makes a collection a barrier for every thread. Helgrind records the collector's scan even while it reports
 * nothing, so each later write would race with that scan, and each finalizer with its object's last user.
 * It sees the threads stop, through druntime's semaphore, but not the signal that lets them go on.
 */
module dubsan.grind.world;

import dubsan.common.hook : original;
import dubsan.races.detector;
import dubsan.races.joins : acquireEndedThreads;

extern (C) void __wrap_thread_resumeAll()
{
    acquireEndedThreads();
    release(&resumed);
    original!__wrap_thread_resumeAll();
}

/// Where a stopped thread waits.
extern (C) int __wrap_sigsuspend(void* mask)
{
    const result = original!__wrap_sigsuspend(mask);
    acquire(&resumed);
    return result;
}

/// A thread that was only about to start has not been stopped.
extern (C) void __wrap_rt_moduleTlsCtor()
{
    acquire(&resumed);
    original!__wrap_rt_moduleTlsCtor();
}

private __gshared size_t resumed;
