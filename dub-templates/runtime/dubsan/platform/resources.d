/// Asks Linux about this process's descriptors, threads and children, through calls that order nothing in a race
/// detector's eyes.
module dubsan.platform.resources;

import core.stdc.stdio : snprintf;
import core.sys.posix.pthread : pthread_t;
import core.sys.posix.signal : siginfo_t;
import core.sys.posix.sys.stat : stat_t;
import core.sys.posix.sys.wait : idtype_t, waitid, WEXITED, WNOHANG, WNOWAIT;
import core.sys.posix.time : clock_gettime, clockid_t, timespec;
import core.sys.posix.unistd : readlink;

nothrow @nogc:

/// A number that tells apart the files behind descriptors, or 0 if `descriptor` is closed.
ulong fileBehind(int descriptor)
{
    enum emptyPath = 0x1000;
    stat_t status = void;
    // TSan would take `fstat` for a use of the descriptor, which may race with another thread's `close`.
    return fstatat64(descriptor, "", &status, emptyPath) ? 0 : (status.st_ino ^ ulong(status.st_dev) << 32) << 1 | 1;
}

/// The path of the file behind `descriptor`, or the kernel's word for it, such as `socket:[71]`.
const(char)[] nameBehind(int descriptor, return ref char[1024] buffer)
{
    char[32] link = void;
    snprintf(link.ptr, link.length, "/proc/self/fd/%d", descriptor);
    const length = readlink(link.ptr, buffer.ptr, buffer.length);
    return buffer[0 .. length < 0 ? 0 : length];
}

/// A thread, known by the clock of its processor time. Unlike a `pthread_t`, that may be used after the thread's end.
struct ThreadClock
{
    int id; /// 0 if the thread had ended already

nothrow @nogc:
    static ThreadClock of(pthread_t thread)
    {
        clockid_t clock;
        return ThreadClock(pthread_getcpuclockid(thread, &clock) ? 0 : clock);
    }

    /// A count that grows as the thread runs, or 0 once it has ended.
    ulong reading() const
    {
        timespec time;
        return !id || clock_gettime(id, &time) ? 0 : time.tv_sec * 1_000_000_000 + time.tv_nsec + 1;
    }
}

/// Whether `process` is a child, running or not, whose status nobody has collected.
bool isUnreaped(int process)
{
    siginfo_t status;
    return !waitid(idtype_t.P_PID, process, &status, WEXITED | WNOHANG | WNOWAIT);
}

private extern (C)
{
    int fstatat64(int folder, const char* path, stat_t* status, int flags);
    int pthread_getcpuclockid(pthread_t thread, clockid_t* clock);
}
