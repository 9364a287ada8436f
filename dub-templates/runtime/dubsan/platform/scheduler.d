/// What the runtime asks of the kernel's scheduler, in ways that no checker intercepts.
module dubsan.platform.scheduler;

import core.stdc.errno : errno;
import core.sys.posix.time : CLOCK_MONOTONIC, timespec;
import dubsan.platform.system_calls;

nothrow @nogc:

/// The kernel's number for the calling thread. The main thread's is that of the process.
int threadId() { return cast(int) syscall(SystemCall.gettid); }

/// Sleeps, unless a signal comes first. TSan would note a call of `nanosleep` in its reports.
void sleepUnseen(ulong microseconds)
{
    const saved = errno;
    auto length = timespec(microseconds / 1_000_000, microseconds % 1_000_000 * 1000);
    syscall(SystemCall.clockNanosleep, long(CLOCK_MONOTONIC), 0L, &length, null);
    errno = saved;
}

/// Sleeps until `wakeAll` is given `word`, unless that no longer holds `value`. It may return sooner.
void waitWhileUnchanged(ref const uint word, uint value)
{
    enum long privateWait = 128;
    syscall(SystemCall.futex, &word, privateWait, long(value), null);
}

/// ditto
void wakeAll(ref const uint word)
{
    enum long privateWake = 129;
    syscall(SystemCall.futex, &word, privateWake, long(int.max));
}

ulong microsecondsNow()
{
    timespec now;
    syscall(SystemCall.clockGettime, long(CLOCK_MONOTONIC), &now);
    return now.tv_sec * 1_000_000 + now.tv_nsec / 1000;
}

/// Whether `alarm`, `setitimer` or `timer_create` has a signal on its way to this process.
bool hasTimerRunning()
{
    // The kernel numbers the timers of a process from 0.
    enum long realTime = 0, timersTried = 1024;
    const saved = errno;
    scope (exit) errno = saved;
    long[4] timer; // its interval and then what is left of it, each in two words
    bool isRunning(long call, long which) { return !syscall(call, which, timer.ptr) && (timer[2] || timer[3]); }

    foreach (id; 0 .. timersTried)
        if (isRunning(SystemCall.timerGettime, id)) return true;
    return isRunning(SystemCall.getitimer, realTime);
}
