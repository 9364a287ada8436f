/// druntime's private variables. The compilers do not ship the source of its `rt` package, so those are declared here.
module dubsan.druntime.internals;

import core.sync.mutex : Mutex;
import core.sys.posix.sys.types : pthread_mutex_t;
static import core.thread.threadbase;
import core.thread.threadbase : ThreadBase;

nothrow @nogc:

/// The lock of the list of threads and fibers, which a collection holds.
Mutex threadListLock() { return cast(Mutex) __traits(getMember, ThreadBase, "_slock").ptr; }

/// Whether a second thread has ever been started.
bool isMultiThreaded() { return __traits(getMember, core.thread.threadbase, "multiThreadedFlag"); }

/// How many threads are running or about to start.
size_t listedThreadCount() { return __traits(getMember, ThreadBase, "sm_tlen") + __traits(getMember, ThreadBase, "nAboutToStart"); }

/// Has druntime scan the calling thread's stack from `top`, as it does in the midst of a fiber switch, until this is
/// called with null.
void fixStackTop(void* top)
{
    auto thread = ThreadBase.getThis();
    auto context = __traits(getMember, thread, "m_curr");
    __traits(getMember, thread, "m_lock") = top !is null;
    context.tstack = top ? top : context.bstack;
}

/// How many global mutexes druntime may have.
enum internalLockCount = 4;

/// Which of those `mutex` is, or -1.
int internalLockIndex(const void* mutex)
{
    bool isIn(const void* storage, size_t size) { return cast(size_t)(mutex - storage) < size; }

    static foreach (index, name; ["_slock", "_criticalRegionLock"])
        static if (__traits(hasMember, ThreadBase, name))
            if (isIn(&__traits(getMember, ThreadBase, name), __traits(getMember, ThreadBase, name).sizeof)) return index;
    if (isIn(&monitors, monitors.sizeof)) return 2;
    return isIn(&criticalSections, criticalSections.sizeof) ? 3 : -1;
}

private:

pragma(mangle, "_D2rt8monitor_4gmtxS4core3sys5posixQk5types15pthread_mutex_t")
extern __gshared void[pthread_mutex_t.sizeof] monitors;

pragma(mangle, "_D2rt9critical_3gcsOSQtQs18D_CRITICAL_SECTION")
extern __gshared void[size_t.sizeof + pthread_mutex_t.sizeof] criticalSections;
