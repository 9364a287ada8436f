/// A lock that needs no set-up, no druntime and no call that a checker intercepts.
module dubsan.heap.support.lock;

import core.atomic : atomicLoad, atomicStore, cas, MemoryOrder;
import core.sys.posix.sched : sched_yield;
import core.sys.posix.time : nanosleep, timespec;

/// The thread that holds it may take it again.
struct Lock
{
    private shared size_t owner;
    private uint depth;

nothrow @nogc @trusted:
    void take()
    {
        const me = cast(size_t) &threadIdentity;
        if (atomicLoad!(MemoryOrder.raw)(owner) != me)
            for (uint tries; !cas(&owner, size_t(0), me); tries++) wait(tries);
        depth++;
    }

    void release()
    {
        if (--depth == 0) atomicStore!(MemoryOrder.rel)(owner, size_t(0));
    }
}

private:

ubyte threadIdentity;

void wait(uint tries) nothrow @nogc
{
    auto pause = timespec(0, 200_000);
    if (tries < 32) sched_yield();
    else nanosleep(&pause, null);
}
