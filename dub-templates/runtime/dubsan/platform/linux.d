/// What the runtime asks of the Linux kernel beyond POSIX.
module dubsan.platform.linux;

import core.sys.posix.dirent : closedir, opendir, readdir;
import core.sys.posix.fcntl : O_RDONLY, open;
import core.sys.posix.signal : siginfo_t, SIGKILL;
import core.sys.posix.unistd : close, pread, readlink;
import dubsan.platform.memory : map, pageSize;

version (linux) {} else static assert(false, "the runtime has not been ported to this operating system");

/// Visits a copy of each page between two addresses that is in use. Reading the pages themselves could crash: the
/// program may have protected one, or shortened the file behind it. Calls must not overlap.
void eachResidentPage(size_t from, size_t to, scope void delegate(const(void)[]) nothrow visit) nothrow
{
    __gshared ubyte[] copy;
    if (!copy) copy = map!ubyte(pageSize);
    const memory = open("/proc/self/mem", O_RDONLY);
    ubyte[1024] resident = void;
    for (; from < to; from += resident.length * pageSize)
    {
        const left = (to - from) / pageSize, pages = left < resident.length ? left : resident.length;
        if (mincore(from, pages * pageSize, resident.ptr)) continue;
        foreach (page; 0 .. pages)
            if (resident[page] & 1 && pread(memory, copy.ptr, pageSize, from + page * pageSize) == pageSize) visit(copy);
    }
    close(memory);
    foreach (ref value; copy) value = 0; // Valgrind takes this for a root too
}

nothrow @nogc:

/// A link to the file of the running program.
enum ownExecutable = "/proc/self/exe";

/// The `fcntl` command `F_DUPFD_CLOEXEC`.
enum duplicateCloseOnExec = 1030;

/// The path of the running program, in `buffer`. A zero follows it.
const(char)[] executablePath(return ref char[4096] buffer)
{
    const got = readlink(ownExecutable, buffer.ptr, buffer.length - 1), length = got < 0 ? 0 : got;
    buffer[length] = 0;
    return buffer[0 .. length];
}

/// How many threads this process has, or 0 if the system does not say.
size_t threadCount() { return countEntries("/proc/self/task"); }

/// How many files this process has open, or 0 if the system does not say.
size_t openFileCount() { return countEntries("/proc/self/fd"); }

/// Has this process killed when its parent ends.
void dieWithParent()
{
    enum setParentDeathSignal = 1;
    prctl(setParentDeathSignal, SIGKILL, 0, 0, 0);
}

/// Whether a process sent this signal, as opposed to a fault raising it.
bool wasSent(const siginfo_t* signal) { return signal.si_code <= 0; }

private:

extern (C) int mincore(size_t start, size_t size, ubyte* resident);
extern (C) int prctl(int, size_t, size_t, size_t, size_t);

size_t countEntries(const char* path)
{
    auto folder = opendir(path);
    if (!folder) return 0;
    size_t count;
    while (auto entry = readdir(folder)) count += entry.d_name[0] != '.';
    closedir(folder);
    return count;
}
