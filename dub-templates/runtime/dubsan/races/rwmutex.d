/**
 * Shows a detector `ReadWriteMutex` for what it is. It is built on a mutex and two conditions, which would order each
 * reader before the next, and which are never held while another lock is taken.
 *
 * Inside its methods, that mutex is replaced by a lock that no detector sees, and the true edges are announced. The
 * mutex itself then stands for the writer's lock in the order of locks. It is held only for the moment in which
 * another lock is taken, since any thread may unlock a `ReadWriteMutex`.
 */
module dubsan.races.rwmutex;

import core.sync.rwmutex : ReadWriteMutex;
import core.sys.posix.pthread : pthread_mutex_lock, pthread_mutex_t, pthread_mutex_unlock;
import dubsan.platform.hook : overwrite;
import dubsan.platform.scheduler : sleepUnseen, waitWhileUnchanged, wakeAll;
import dubsan.races.detector;
import dubsan.races.schedule.pauses : perturb, Point;
import dubsan.races.schedule.pools : stopSubmitting;
import dubsan.support.lock;

nothrow @nogc:

/// Call from a C constructor. The methods are virtual, so no wrapper would see their calls.
void watchReadWriteMutexes()
{
    exempt((&inner)[0 .. 1]);
    exempt((&innerGuard)[0 .. 1]);
    holdAcrossForks!innerGuard();
    watch!(ReadWriteMutex.Reader);
    watch!(ReadWriteMutex.Writer);
}

/// Whether this thread is in a method of a `ReadWriteMutex`, where the next three stand in for pthread's functions.
bool isInReadWriteMutex;

int lockInner()
{
    unseen({ innerGuard.take(Waiting.yieldOnly); });
    return 0;
}

/// ditto
int unlockInner()
{
    const wakes = inner.waiters != 0;
    inner.changes++;
    unseen({ innerGuard.release(); });
    if (wakes) wakeAll(inner.changes);
    return 0;
}

/// Every change wakes every waiter, as druntime tests its state, and its time limit, in a loop.
int waitInner(bool isTimed)
{
    stopSubmitting();
    const seen = inner.changes;
    inner.waiters++;
    unseen({ innerGuard.release(); });
    isTimed ? sleepUnseen(200) : waitWhileUnchanged(inner.changes, seen);
    lockInner();
    inner.waiters--;
    return 0;
}

/// Runs `take`, which takes a lock, while the detector sees the writers' locks that this thread holds.
int afterHeldWriters(scope int delegate() nothrow @nogc take)
{
    if (!heldCount || isShowing) return take();
    isShowing = true;
    dropReleased();
    foreach (mutex; held[0 .. heldCount]) pthread_mutex_lock(handleOf(mutex));
    const error = take();
    foreach_reverse (mutex; held[0 .. heldCount]) pthread_mutex_unlock(handleOf(mutex));
    isShowing = false;
    return error;
}

private:

/// One for all `ReadWriteMutex`es, and guarded by `innerGuard`.
struct InnerState
{
    uint changes, waiters;
    const(void)*[1021] writers; /// by the lock's address: the `held` of the thread that took it last
}

__gshared InnerState inner;
__gshared Lock innerGuard;

ReadWriteMutex[8] held; /// those past the last place are left out of the order of locks
size_t heldCount;
bool isShowing;

alias Method = extern (C) bool function(void* self, long timeout) nothrow @nogc;

void watch(Side)()
{
    static foreach (name; ["lock", "tryLock", "unlock"])
        static foreach (method; __traits(getOverloads, Side, name))
            replace!(Side, name, __traits(getVirtualIndex, method));

    // `synchronized` comes by way of `Object.Monitor`, whose table has entries of its own.
    auto table = (*cast(void***)(typeid(Side).initializer.ptr + typeid(Side).interfaces[0].offset));
    static foreach (name; ["lock", "unlock"])
        overwrite(&table[__traits(getVirtualIndex, __traits(getMember, Object.Monitor, name))], &viaMonitor!(Side, name));
}

void viaMonitor(Side, string name)(void* monitor)
{
    enum index = __traits(getVirtualIndex, __traits(getOverloads, Side, name)[0]);
    (cast(Method) typeid(Side).vtbl[index])(monitor - typeid(Side).interfaces[0].offset, 0);
}

void replace(Side, string name, size_t index)()
{
    __gshared Method method;
    static extern (C) bool observed(void* self, long timeout)
    {
        enum writes = is(Side == ReadWriteMutex.Writer);
        auto mutex = (cast(Side) self).outer;
        static if (name == "unlock") beforeUnlock(mutex, writes);
        else perturb(Point.lock);
        hide();
        isInReadWriteMutex = true;
        const succeeded = method(self, timeout) || name == "lock";
        isInReadWriteMutex = false;
        reveal();
        if (name != "unlock" && succeeded) afterLock(mutex, writes, name == "lock");
        return succeeded;
    }

    method = cast(Method) typeid(Side).vtbl[index];
    overwrite(&typeid(Side).vtbl[index], &observed);
}

void afterLock(ReadWriteMutex mutex, bool writes, bool wouldWait)
{
    acquire(tagOf(mutex, true));
    if (!writes) return;
    acquire(tagOf(mutex, false));
    if (wouldWait)
    {
        pthread_mutex_lock(handleOf(mutex));
        pthread_mutex_unlock(handleOf(mutex));
    }
    writerOf(mutex) = &held;
    if (heldCount < held.length) held[heldCount++] = mutex;
}

void beforeUnlock(ReadWriteMutex mutex, bool writes)
{
    release(tagOf(mutex, writes));
    if (!writes) return;
    writerOf(mutex) = null;
    dropReleased();
}

void dropReleased()
{
    size_t kept;
    foreach (mutex; held[0 .. heldCount])
        if (writerOf(mutex) is &held) held[kept++] = mutex;
    foreach (ref mutex; held[kept .. heldCount]) mutex = null;
    heldCount = kept;
}

ref const(void)* writerOf(ReadWriteMutex mutex) { return inner.writers[cast(size_t) cast(void*) mutex / 16 % $]; }

/// What writers release, or what readers do.
const(void)* tagOf(ReadWriteMutex mutex, bool writes) { return cast(void*) mutex + writes * size_t.sizeof; }

pthread_mutex_t* handleOf(ReadWriteMutex mutex)
{
    return &__traits(getMember, __traits(getMember, mutex, "m_commonMutex"), "m_hndl");
}
