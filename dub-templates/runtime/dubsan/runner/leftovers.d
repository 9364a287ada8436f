/// Tells the command of the descriptors, threads and child processes that a test has left.
module dubsan.runner.leftovers;

import core.atomic : atomicStore;
import core.sys.posix.pthread : pthread_self;
import dubsan.leftovers.record;
import dubsan.platform.hook : redirectEverywhere;
import dubsan.platform.objects : locationOf;
import dubsan.platform.resources;
import dubsan.platform.scheduler : sleepUnseen;
import dubsan.platform.valgrind : muteErrors, unmuteErrors;
import dubsan.runner.channel : send;
import dubsan.support.settings : leftoversWanted;
static import dubsan.leftovers.hooks;

nothrow @nogc:

/// Call from a C constructor.
void prepareLeftovers()
{
    isWanted = leftoversWanted;
    if (isWanted) redirectEverywhere!(dubsan.leftovers.hooks);
}

/// Call before each test.
void watchForLeftovers() { setRecording(isWanted); }

/// Call after each test.
void sendLeftovers()
{
    setRecording(false);
    muteErrors(); // a race detector cannot see what orders the record
    if (hasAcquisitions)
    {
        awaitEndingThreads();
        const self = ThreadClock.of(pthread_self());
        size_t lastStack;
        eachAcquisition((ref entry) {
            // What a running thread has opened is that thread's to close.
            if ((entry.by == self || !entry.by.reading) && sendIfLeft(entry))
            {
                if (entry.trace.hash != lastStack) sendStack(entry.trace[]);
                lastStack = entry.trace.hash;
            }
            entry.resource = Resource.none;
        });
        restartRecord();
    }
    unmuteErrors();
}

private:

__gshared bool isWanted;

void setRecording(bool value)
{
    muteErrors();
    atomicStore(recording, value);
    unmuteErrors();
}

/// A thread that has given its answer, or has even been joined, takes a moment to go. This waits until the test's
/// threads have gone, or have all stood still for a while, or have plainly no mind to end.
void awaitEndingThreads()
{
    enum step = 200, stillness = 20_000, patience = 200_000; // in microseconds
    ulong before;
    for (uint waited, still; waited < patience && still < stillness; waited += step)
    {
        ulong now;
        eachAcquisition((ref entry) {
            if (entry.resource != Resource.thread) return;
            const reading = ThreadClock(entry.handle).reading;
            if (!reading) entry.resource = Resource.none;
            now += reading;
        });
        if (!now) return;
        still = now == before ? still + step : 0;
        before = now;
        sleepUnseen(step);
    }
}

bool sendIfLeft(const ref Acquisition entry)
{
    char[1024] name = void;
    if (entry.resource == Resource.descriptor && entry.file && fileBehind(entry.handle) == entry.file)
        send("left", "descriptor", nameBehind(entry.handle, name));
    else if (entry.resource == Resource.thread && ThreadClock(entry.handle).reading) send("left", "thread");
    else if (entry.resource == Resource.child && isUnreaped(entry.handle)) send("left", "child", entry.handle);
    else return false;
    return true;
}

void sendStack(const size_t[] returnAddresses)
{
    foreach (address; returnAddresses)
    {
        const call = locationOf(cast(void*) address - 1);
        if (call.offset) send("left-at", call.path, call.offset);
    }
}
