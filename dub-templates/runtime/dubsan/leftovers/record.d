/**
 * Remembers where the current test opened each descriptor, and started each thread and child.
 *
 * Nothing here takes a lock: a signal handler may open a file, and so may the runtime while other threads are stopped.
 */
module dubsan.leftovers.record;

import core.atomic : atomicLoad, atomicOp, atomicStore, cas;
import core.stdc.errno : errno;
import core.sys.posix.pthread : pthread_self, pthread_t;
import dubsan.platform.memory : map, unmap;
import dubsan.platform.resources;
import dubsan.platform.unwinder : Trace;
import dubsan.platform.valgrind : muteErrors, unmuteErrors;

nothrow @nogc:

enum Resource : ubyte { none, descriptor, thread, child }

/// How the test came by one resource.
struct Acquisition
{
    Resource resource;
    int handle; /// the descriptor, the `ThreadClock` or the process id
    ulong file; /// what a descriptor led to, since its number is used again once it is closed
    ThreadClock by;
    Trace trace;
}

/// Whether acquisitions are recorded.
shared bool recording;

/// Records `descriptor`, if it is one, and returns it. Standard input and output are always open.
int noteDescriptor(int descriptor)
{
    if (descriptor > 2) note(Resource.descriptor, descriptor);
    return descriptor;
}

/// Records the thread that `pthread_create` has made, unless it gave an `error`, which this returns.
int noteStartedThread(const void* thread, int error)
{
    if (!error && atomicLoad(recording))
    {
        muteErrors(); // the new thread may write to the variable, or to the C library's record
        note(Resource.thread, ThreadClock.of(*cast(pthread_t*) thread).id);
        unmuteErrors();
    }
    return error;
}

void noteChild(int process) { note(Resource.child, process); }

/// Visits what has been recorded. To forget an entry, set its `resource` to `none`.
void eachAcquisition(scope void delegate(ref Acquisition) nothrow @nogc visit)
{
    descriptors.each(visit);
    others.each(visit);
}

/// Whether there is anything to visit.
bool hasAcquisitions() { return atomicLoad(descriptors.length) || atomicLoad(others.length); }

/// Call once every entry has been forgotten.
void restartRecord()
{
    atomicStore(descriptors.length, 0u);
    atomicStore(others.length, 0u);
    atomicStore(otherCount, 0u);
}

private:

/// Descriptors are kept by their number, so a test that opens and closes many takes little room.
__gshared SparseArray descriptors, others;
shared uint otherCount;

void note(Resource resource, int handle)
{
    if (!atomicLoad(recording)) return;
    const saved = errno;
    muteErrors();
    const isDescriptor = resource == Resource.descriptor;
    if (auto entry = isDescriptor ? descriptors.at(handle) : others.at(atomicOp!"+="(otherCount, 1) - 1))
    {
        entry.handle = handle;
        entry.file = isDescriptor ? fileBehind(handle) : 0;
        entry.by = ThreadClock.of(pthread_self());
        entry.trace.record();
        entry.resource = resource;
    }
    unmuteErrors();
    errno = saved;
}

/// An array whose parts are mapped on first use, and never move.
struct SparseArray
{
    enum partLength = 64;
    shared size_t[1024] parts;
    shared uint length;

nothrow @nogc:
    /// Null beyond the last part.
    Acquisition* at(uint index)
    {
        if (index >= parts.length * partLength) return null;
        auto part = &parts[index / partLength];
        if (!atomicLoad(*part))
        {
            auto fresh = map!Acquisition(partLength);
            if (!cas(part, size_t(0), cast(size_t) fresh.ptr)) unmap(fresh);
        }
        for (uint known; (known = atomicLoad(length)) <= index && !cas(&length, known, index + 1);) {}
        return cast(Acquisition*) atomicLoad(*part) + index % partLength;
    }

    void each(scope void delegate(ref Acquisition) nothrow @nogc visit)
    {
        foreach (index; 0 .. atomicLoad(length))
            if (auto part = cast(Acquisition*) atomicLoad(parts[index / partLength]))
                if (part[index % partLength].resource != Resource.none) visit(part[index % partLength]);
    }
}
