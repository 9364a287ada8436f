/**
 * Hides druntime's own locks. The thread list's would order each thread's end before every later thread's
 * start, and the monitors' every first `synchronized` before the next, and so mask races in the user's code.
 */
module dubsan.races.locks;

import dubsan.druntime.internals : internalLockCount, internalLockIndex;
import dubsan.platform.hook : original;
import dubsan.races.detector;
import dubsan.races.rwmutex : afterHeldWriters, isInReadWriteMutex, lockInner, unlockInner;
import dubsan.races.schedule.loops : noteLoopLock;
import dubsan.races.schedule.pauses : perturb, Point;
import dubsan.races.schedule.pools : notePoolUnlock;
import dubsan.races.singletons : noteUnlock;
import dubsan.support.lock;

version (DubSan_thread) import dubsan.races.tsan.nesting : noteGivingUp, noteTaken;

nothrow @nogc:

/// druntime has taken its thread list lock by the time that module constructors run.
__gshared bool runtimeLocksAreHidden;

/// Whether making a mutex is ordered before locking it: see `birthOf`. That takes a tag for each mutex, which is too
/// slow under DRD, since it goes through all its tags whenever a function returns.
version (DubSan_drd) private enum ordersBirth = false;
else private enum ordersBirth = true;

extern (C) int __wrap_pthread_mutex_init(void* mutex, void* attributes)
{
    const error = original!__wrap_pthread_mutex_init(mutex, attributes);
    static if (ordersBirth)
    {
        release(birthOf(mutex));
        if (hidden)
            unpublished = birthOf(mutex);
    }
    return error;
}

extern (C) int __wrap_pthread_mutex_lock(void* mutex)
{
    if (auto own = replacementFor(mutex))
        return own.lock();
    if (isInReadWriteMutex)
        return lockInner();
    mixin(keepCaller);
    noteLoopLock(mutex);
    perturb(Point.lock);
    static if (ordersBirth)
        acquire(birthOf(mutex));
    const error = afterHeldWriters(() => original!__wrap_pthread_mutex_lock(mutex));
    version (DubSan_thread)
        if (!error)
            noteTaken(mutex);
    return error;
}

extern (C) int __wrap_pthread_mutex_unlock(void* mutex)
{
    if (auto own = replacementFor(mutex))
        return own.unlock();
    if (isInReadWriteMutex)
        return unlockInner();
    mixin(keepCaller);
    noteUnlock(mutex);
    version (DubSan_thread)
        noteGivingUp(mutex);
    const error = original!__wrap_pthread_mutex_unlock(mutex);
    notePoolUnlock(mutex);
    perturb(Point.unlock);
    return error;
}

private:

/// druntime makes a monitor on first use and publishes it with an atomic that no detector sees.
void* birthOf(void* mutex)
{
    return mutex + size_t.sizeof;
}

/// The tag of a mutex that this thread has made under one of druntime's locks, as for a `synchronized` block. Its
/// address is stored before that lock is left, and the block's own code reads it, so the store is part of its birth.
void* unpublished;

/// A recursive lock that detectors do not know. What it guards is not checked.
struct UnseenLock
{
    Lock spinLock;

nothrow @nogc:
    int lock()
    {
        hide();
        runtimeLocksAreHidden = true;
        unordered({ spinLock.take(Waiting.yieldOnly); }); // TSan would note a sleep in its reports
        return 0;
    }

    int unlock()
    {
        if (unpublished)
            release(unpublished);
        unpublished = null;
        unordered({ spinLock.release(); });
        reveal();
        return 0;
    }
}

UnseenLock* replacementFor(const void* mutex)
{
    __gshared UnseenLock[internalLockCount] replacements;
    const index = internalLockIndex(mutex);
    return index < 0 ? null : &replacements[index];
}
