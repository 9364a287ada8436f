/// Whether a fork of this process would be a faithful copy of it.
module dubsan.runner.forking;

import dubsan.platform.linux : openFileCount, threadCount;

nothrow @nogc:

private __gshared size_t filesAtStart;

void noteOpenFiles() { filesAtStart = openFileCount; }

/// A fork has none of the threads that constructors started, and shares the offsets and buffers of the
/// files and sockets that they opened with every other fork.
bool forkIsSafe()
{
    return threadCount == 1 && openFileCount == filesAtStart;
}
