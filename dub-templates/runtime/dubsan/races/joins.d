/// Waiting for a thread without joining it. druntime knows that one has ended from a flag that no detector sees,
/// and `thread_joinAll`, which also runs before the module destructors, skips those that have.
module dubsan.races.joins;

import core.thread : Thread;
import dubsan.platform.hook : original;
import dubsan.races.detector;

/// Orders all threads that have ended before this one.
void acquireEndedThreads() nothrow @nogc
{
    acquire(&ended);
}

/// The last of the user's code that a thread runs.
extern (C) void __wrap_rt_moduleTlsDtor()
{
    original!__wrap_rt_moduleTlsDtor();
    release(&ended);
    if (auto self = Thread.getThis)
        release(cast(void*) self);
}

extern (C) void __wrap_thread_joinAll()
{
    original!__wrap_thread_joinAll();
    acquireEndedThreads();
}

pragma(mangle, "__wrap_" ~ Thread.isRunning.mangleof) extern (C) bool isRunning(void* thread)
{
    const running = original!isRunning(thread);
    if (!running && !hidden)
        acquire(thread);
    return running;
}

private __gshared size_t ended;
