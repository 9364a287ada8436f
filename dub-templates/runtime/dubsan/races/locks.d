/**
 * Hides druntime's own locks. The thread list's would order each thread's end before every later thread's
 * start, and the monitors' every first `synchronized` before the next, and so mask races in the user's code.
 */
module dubsan.races.locks;

import core.atomic : atomicLoad, atomicStore, cas;
import core.sys.posix.pthread : pthread_self;
import core.sys.posix.sched : sched_yield;
import core.thread.threadbase : ThreadBase;
import dubsan.common.hook : original;
import dubsan.races.detector;
import dubsan.races.singletons : noteUnlock;

version (DubSan_thread) import dubsan.tsan.nesting : noteGivingUp, noteTaken;

nothrow @nogc:

/// druntime has taken its thread list lock by the time that module constructors run.
__gshared bool runtimeLocksAreHidden;

/// DRD keeps a piece of history for each tag, and goes through them all whenever a function returns.
version (DubSan_drd) private enum ordersBirth = false;
else private enum ordersBirth = true;

extern (C) int __wrap_pthread_mutex_init(void* mutex, void* attributes)
{
    const error = original!__wrap_pthread_mutex_init(mutex, attributes);
    static if (ordersBirth)
        release(birthOf(mutex));
    return error;
}

extern (C) int __wrap_pthread_mutex_lock(void* mutex)
{
    if (auto own = standInFor(mutex))
        return own.lock();
    static if (ordersBirth)
        acquire(birthOf(mutex));
    const error = original!__wrap_pthread_mutex_lock(mutex);
    version (DubSan_thread)
        if (!error)
            noteTaken(mutex);
    return error;
}

extern (C) int __wrap_pthread_mutex_unlock(void* mutex)
{
    if (auto own = standInFor(mutex))
        return own.unlock();
    noteUnlock(mutex);
    version (DubSan_thread)
        noteGivingUp(mutex);
    return original!__wrap_pthread_mutex_unlock(mutex);
}

private:

/// druntime makes a monitor on first use and publishes it with an atomic that no detector sees.
void* birthOf(void* mutex)
{
    return mutex + size_t.sizeof;
}

/// A recursive lock that detectors do not know. What it guards is not checked.
struct UnseenLock
{
    shared size_t owner;
    uint depth;

nothrow @nogc:
    int lock()
    {
        hide();
        runtimeLocksAreHidden = true;
        const size_t self = pthread_self();
        unordered({
            if (atomicLoad(owner) != self)
                while (!cas(&owner, size_t(0), self))
                    sched_yield();
        });
        depth++;
        return 0;
    }

    int unlock()
    {
        if (--depth == 0)
            unordered({ atomicStore(owner, size_t(0)); });
        reveal();
        return 0;
    }
}

// The compilers do not ship the source of `rt`.
pragma(mangle, "_D2rt8monitor_4gmtxS4core3sys5posixQk5types15pthread_mutex_t") extern __gshared void[40] monitors;
pragma(mangle, "_D2rt9critical_3gcsOSQtQs18D_CRITICAL_SECTION") extern __gshared void[48] criticalSections;

UnseenLock* standInFor(const void* mutex)
{
    static UnseenLock* within(alias storage)(const void* mutex)
    {
        __gshared UnseenLock standIn;
        return cast(size_t)(mutex - cast(void*) &storage) < storage.sizeof ? &standIn : null;
    }

    static foreach (name; ["_slock", "_criticalRegionLock"])
        static if (__traits(hasMember, ThreadBase, name))
            if (auto found = within!(__traits(getMember, ThreadBase, name))(mutex))
                return found;
    if (auto found = within!monitors(mutex))
        return found;
    return within!criticalSections(mutex);
}
