/// A lock that needs no set-up, no druntime and no call that a checker intercepts.
module dubsan.support.lock;

import core.atomic : atomicLoad, atomicOp, atomicStore, cas, MemoryOrder;
import core.sys.posix.sched : sched_yield;
import core.sys.posix.time : nanosleep, timespec;

/// How a thread waits for a lock.
enum Waiting { yieldThenSleep, yieldOnly }

/// The thread that holds it may take it again.
struct Lock
{
    private shared size_t owner;
    private uint depth;
    private shared uint waiting;

nothrow @nogc @trusted:
    void take(Waiting how = Waiting.yieldThenSleep)
    {
        const me = cast(size_t) &threadIdentity;
        if (atomicLoad!(MemoryOrder.raw)(owner) != me && !cas(&owner, size_t(0), me))
        {
            atomicOp!"+="(waiting, 1);
            for (uint tries; !cas(&owner, size_t(0), me); tries++) wait(how == Waiting.yieldOnly ? 0 : tries);
            atomicOp!"-="(waiting, 1);
        }
        depth++;
    }

    /// Takes it if no thread holds it, not even this one.
    bool tryTake()
    {
        if (!cas(&owner, size_t(0), cast(size_t) &threadIdentity)) return false;
        depth++;
        return true;
    }

    void release()
    {
        if (--depth == 0) atomicStore!(MemoryOrder.rel)(owner, size_t(0));
    }

    /// Call after holding it for long. A thread that did so in a loop would starve those that wait.
    void letOthersIn()
    {
        for (uint tries; tries < yields + 8 && atomicLoad(waiting); tries++) wait(tries);
    }
}

/// Takes `lock` around each `fork`. Locks are taken in the reverse order of these calls.
void holdAcrossForks(alias lock)() nothrow @nogc
{
    import core.sys.posix.pthread : pthread_atfork;

    alias ForkHandler = extern (C) void function() nothrow @nogc;
    static void take() { lock.take(); }
    static void release() { lock.release(); }
    static void releaseInChild()
    {
        atomicStore(lock.waiting, 0u);
        lock.release();
    }

    pthread_atfork(cast(ForkHandler) &take, cast(ForkHandler) &release, cast(ForkHandler) &releaseInChild);
}

private:

ubyte threadIdentity;
enum yields = 32;

void wait(uint tries) nothrow @nogc
{
    auto pause = timespec(0, 200_000);
    if (tries < yields) sched_yield();
    else nanosleep(&pause, null);
}
