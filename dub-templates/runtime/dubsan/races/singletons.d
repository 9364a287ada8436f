/// What Phobos makes on first use and publishes with atomics that the detector does not see.
module dubsan.races.singletons;

import core.sync.mutex : Mutex;
import dubsan.platform.hook : original;
import dubsan.races.detector;
static import std.concurrency;

/// Makes the standard files, the lock of named threads and the unwinder's tables while there is only one thread.
void makeEarly()
{
    import std.stdio : stderr, stdin, stdout;

    cast(void) (stdin.isOpen | stdout.isOpen | stderr.isOpen);
    cast(void) __traits(getMember, std.concurrency, "registryLock")();
    try
        throw new Exception(null);
    catch (Exception) {}
}

/// `initOnce` fetches its lock on every call, but takes it only until the value is made.
pragma(mangle, "__wrap_" ~ __traits(getMember, std.concurrency, "initOnceLock").mangleof)
extern (C) void* initOnceLock()
{
    hide();
    scope (exit) reveal();
    auto lock = original!initOnceLock();
    exempt((&onceLock)[0 .. 1]);
    onceLock = lock;
    acquire(&onceLock);
    return lock;
}

/// Call around an `initOnce` whose lock is not known. Any unlocking in between may be what publishes the value.
void enterInitOnce() nothrow @nogc
{
    nesting++;
}

/// ditto
void leaveInitOnce() nothrow @nogc
{
    nesting--;
    acquire(&onceLock);
}

/// Call before `mutex` is unlocked.
void noteUnlock(const void* mutex) nothrow @nogc
{
    if (nesting || cast(size_t)(mutex - onceLock) < __traits(classInstanceSize, Mutex))
        release(&onceLock);
}

private __gshared void* onceLock;
private uint nesting;
