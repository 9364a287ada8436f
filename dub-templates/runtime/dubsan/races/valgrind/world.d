/**
 * Makes a collection a barrier for every thread. Helgrind records the collector's scan even while it reports
 * nothing, so each later write would race with that scan, and each finalizer with its object's last user.
 * Neither tool takes the signals that stop and resume the threads for edges.
 */
module dubsan.races.valgrind.world;

import core.sys.posix.signal : sigaction_t;
import dubsan.platform.hook : original;
import dubsan.platform.valgrind : muteErrors, unmuteErrors;
import dubsan.races.detector;
import dubsan.races.joins : acquireEndedThreads;

extern (C) void __wrap_thread_resumeAll()
{
    acquire(&stopped);
    acquireEndedThreads();
    release(&resumed);
    original!__wrap_thread_resumeAll();
}

extern (C) int __wrap_sigaction(int signal, const sigaction_t* action, sigaction_t* previous)
{
    if (!action || action.sa_handler !is &thread_suspendHandler)
        return original!__wrap_sigaction(signal, action, previous);
    sigaction_t ours = *cast(sigaction_t*) action;
    ours.sa_handler = &dubsan_on_suspend;
    return original!__wrap_sigaction(signal, &ours, previous);
}

/// A thread that was only about to start has not been stopped.
extern (C) void __wrap_rt_moduleTlsCtor()
{
    acquire(&resumed);
    original!__wrap_rt_moduleTlsCtor();
}

private:

__gshared size_t stopped, resumed;

extern (C) void thread_suspendHandler(int);

/// The handler still writes to its stack after it has let the scan begin.
extern (C) void dubsan_on_suspend(int signal)
{
    muteErrors();
    release(&stopped);
    thread_suspendHandler(signal);
    acquire(&resumed);
    unmuteErrors();
}
