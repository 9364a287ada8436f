/// Whether a fork of this process would be a faithful copy of it.
module dubsan.core.forking;

import core.sys.posix.dirent : closedir, opendir, readdir;

nothrow @nogc:

private __gshared size_t filesAtStart;

void noteOpenFiles() { filesAtStart = countEntries("/proc/self/fd"); }

/// A fork has none of the threads that constructors started, and shares the offsets and buffers of the
/// files and sockets that they opened with every other fork.
bool forkIsSafe()
{
    return threadCount == 1 && countEntries("/proc/self/fd") == filesAtStart;
}

/// How many threads this process has, or 0 if the system does not say.
size_t threadCount() { return countEntries("/proc/self/task"); }

private size_t countEntries(const char* path)
{
    auto folder = opendir(path);
    if (!folder) return 0;
    size_t count;
    while (auto entry = readdir(folder)) count += entry.d_name[0] != '.';
    closedir(folder);
    return count;
}
