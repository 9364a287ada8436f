/**
 * Chooses the moments for trial collections.
 *
 * The stack's last reference to a block goes when one of the calls that led to its allocation returns. So an allocation
 * sets breakpoints at the return addresses of its callers. Each test has a budget for them, which counts events and
 * bytes, never time, and of which the inner calls may spend only a part.
 */
module dubsan.stress.schedule;

import core.sys.posix.pthread : pthread_atfork;
import core.thread.threadbase : thread_stackBottom;
import dubsan.druntime.internals : fixStackTop, listedThreadCount;
import dubsan.gc.checked.allocation;
import dubsan.gc.checked.finalizers : finalizing;
import dubsan.gc.checked.heap : heapLock;
import dubsan.gc.checked.slots : liveBytes;
import dubsan.gc.roots.scan : eachRange, rootsLock;
import dubsan.leaks.ledger : latestBlocks;
import dubsan.platform.breakpoints;
import dubsan.stress.screening;
import dubsan.stress.trial;
import dubsan.support.names;
import dubsan.support.stress : Random;
import dubsan.support.table;
import dubsan.support.text : startsWith;
import dubsan.tools.memory;

nothrow:

/// Above this, a collection is too slow to run on the off chance.
enum largeHeap = 8 << 20;

/// Call after the module constructors. `effort` multiplies the budget. Returns false if there can be no breakpoints.
bool startTrials(uint effort, ulong seed)
{
    .effort = effort;
    .seed = seed;
    size_t staticBytes;
    rootsLock.take();
    eachRange((memory) { staticBytes += memory.length; });
    rootsLock.release();
    const affordable = blindBytes / (staticBytes + (64 << 10));
    blindTrialsPerTest = effort * (affordable < 2 ? 2 : affordable > 12 ? 12 : affordable);

    if (listedThreadCount == 1 && !disabled) // for what the constructors have hidden
    {
        Trace here = void;
        here.record();
        heapLock.take();
        mute();
        collectOnTrial(here);
        unmute();
        heapLock.release();
    }
    functionAt(cast(void*) &startTrials); // reads the symbols once, and not in each worker
    static extern (C) void inChild() nothrow @nogc { endTrials(); }
    pthread_atfork(null, null, &inChild);
    return enableBreakpoints(&onReturn);
}

void beginTrials() @nogc
{
    if (++currentTest == 0) currentTest = 1;
    latestBlocks[] = 0;
    stacks.clear();
    places.clear();
    credit = effort * startingCredit;
    blindTrials = blindTrialsPerTest;
    promptedTrials = effort * promptedTrialsPerTest;
    random = Random(seed);
    allocated = unreachedAtLastTrial = 0;
    isTesting = true;
}

void endTrials() @nogc
{
    isTesting = false;
    clearBreakpoints();
}

void noteAllocation(const ref Trace trace) @nogc
{
    if (!isTesting) return;
    allocated++;
    credit += effort * creditPerAllocation;
    consider(trace, false);
}

/// The function that removes a root may go on using what it held, so only that function's callers count.
void noteUnrooting() @nogc
{
    if (!isTesting || finalizing || credit < breakpointCost) return;
    unreachedAtLastTrial = size_t.max;
    Trace trace = void;
    trace.record();
    consider(trace, true);
}

private:

// Credit is counted in bytes searched, each of which takes about a nanosecond.
enum long startingCredit = 300_000, creditPerAllocation = 16, breakpointCost = 5000, screeningBytes = 12_000;

/// A prompted trial follows a screening that found a candidate. A blind one catches what screening cannot see, such as a
/// reference that a C library keeps in a variable. Those may scan `blindBytes` of static data in each test.
enum promptedTrialsPerTest = 4, blindBytes = 2 << 20;

/// How often a stack has come up in this test, and when it is next due.
struct Visits { uint count, due; }

struct Place
{
    uint timesSet;
    uint depth; /// how many of the user's calls are outside it
    uint resultWords; /// of the call that returns there
}

bool isTesting; /// whether this thread is running a test

__gshared
{
    uint effort;
    ulong seed;
    Random random;
    long credit;
    size_t blindTrialsPerTest, blindTrials, promptedTrials;
    size_t allocated, unreachedAtLastTrial; /// counts of this test's blocks
    Table!Visits stacks;
    Table!Place places;
    void* deepest, deepestBottom; /// how far the stack with that bottom has been used since it was last erased
}

/// Whether a call at `depth` may spend from a budget of which `left` remains.
bool mayBeSpent(long left, long whole, uint depth) @nogc { return left * (depth + 2) > whole * depth; }

/// Sets breakpoints in the callers of the user's that `trace` has, from the outermost in, as far as the budget goes.
void consider(const ref Trace trace, bool skipsInnermost) @nogc
{
    if (disabled) return;
    auto visits = stacks.add(cast(void*)(trace.hash >> 1), Visits.init);
    if (visits.count++ < visits.due) return;
    // The first few times, and then ever more seldom.
    const isRepeat = visits.count > 2 * effort;
    visits.due = visits.count + (isRepeat ? cast(uint) random.below(8UL * visits.count / effort + 1) : 0);

    size_t first;
    if (skipsInnermost)
        while (first < trace[].length && !isUsersCall(trace[][first++])) {}
    uint depth = trace.isFull && isUsersCall(trace[][$ - 1]) ? 8 : 0;
    foreach_reverse (index, frame; trace[])
    {
        if (index < first) break;
        if (!isUsersCall(frame)) continue;
        auto place = places.add(cast(void*) frame, Place.init);
        // Each call in the test's own body gets its first breakpoint, however much the others have spent.
        if ((depth || place.timesSet) && !mayBeSpent(credit, effort * startingCredit, depth)) break;
        if ((place.timesSet < 3 * effort || isRepeat && visits.count > 8) && setBreakpoint(cast(void*) frame))
        {
            const isCalleeKnown = index && isUsersCall(trace[][index - 1]);
            *place = Place(place.timesSet + 1, depth, isCalleeKnown ? resultWords(callerAt(trace[][index - 1])) : 2);
            credit -= breakpointCost;
        }
        depth++;
    }
    void* here = &first;
    if (thread_stackBottom() !is deepestBottom || here < deepest) deepest = here;
    deepestBottom = thread_stackBottom();
}

/// Library code is left alone: it may hide a reference for a moment, in which it knows that nothing allocates.
bool isUsersCall(size_t returnAddress) @nogc
{
    const address = cast(void*) returnAddress;
    if (!isInProgram(address)) return false;
    const caller = functionAt(address - 1);
    return isUsers(caller.name) && !caller.name.startsWith("_D6object") && address < caller.code.ptr + caller.code.length;
}

bool allowsBlindTrial(uint depth) @nogc
{
    // Stopping other threads interrupts their system calls, which a program that never collects may not expect.
    return mayBeSpent(blindTrials, blindTrialsPerTest, depth) && liveBytes < largeHeap && listedThreadCount == 1;
}

void onReturn(ref Return stop)
{
    if (!isTesting || disabled || finalizing) return;
    const place = places.find(stop.address);
    void* bottom = thread_stackBottom();
    const isKnownStack = cast(size_t)(bottom - cast(void*) stop.stackTop) < 256 << 20;
    if (!place || !isKnownStack || !heapLock.tryTake()) return;

    void* top = stop.spillRegisters(place.resultWords);
    const depth = place.depth;
    credit -= screen(top[0 .. bottom - top], effort * screeningBytes);
    const isPrompted = candidates.length && promptedTrials;
    const unreached = allocated - reachedCount;
    if (isPrompted || unreached != unreachedAtLastTrial && allowsBlindTrial(depth))
    {
        unreachedAtLastTrial = unreached;
        (isPrompted ? promptedTrials : blindTrials)--;
        Trace here = void;
        stop.record(here);
        static if (seesDruntime) expose((&here)[0 .. 1]); // its first address was read from below the stack
        fixStackTop(top);
        collectOnTrial(here);
        fixStackTop(null);
        foreach (block; candidates[]) block.isVindicated = true;
    }
    heapLock.release();

    // Later frames would inherit the references that finished ones have left.
    stop.eraseDownTo(bottom is deepestBottom ? deepest : top);
}
