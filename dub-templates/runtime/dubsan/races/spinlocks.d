/// druntime's spin lock, which Phobos's shared allocators use, is precompiled atomics that no detector sees.
/// The collector's own stay unseen, or they would order all threads that allocate.
module dubsan.races.spinlocks;

import core.internal.spinlock : SpinLock;
import dubsan.platform.hook : original;
import dubsan.races.detector;

nothrow @nogc:

pragma(mangle, "__wrap_" ~ SpinLock.lock.mangleof) extern (C) void lock(void* spinLock)
{
    if (hidden)
        return unordered({ original!lock(spinLock); });
    exempt(spinLock[0 .. size_t.sizeof]);
    original!lock(spinLock);
    acquire(spinLock);
}

pragma(mangle, "__wrap_" ~ SpinLock.unlock.mangleof) extern (C) void unlock(void* spinLock)
{
    if (hidden)
        return unordered({ original!unlock(spinLock); });
    release(spinLock);
    original!unlock(spinLock);
}
