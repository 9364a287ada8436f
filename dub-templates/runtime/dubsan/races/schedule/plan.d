/// How hard the running test is provoked, and how much of that it has had.
module dubsan.races.schedule.plan;

import core.atomic : atomicOp, cas;
import dubsan.platform.scheduler : microsecondsNow, sleepUnseen;
import dubsan.platform.unwinder : Trace;
import dubsan.races.detector;
public import dubsan.support.stress;

nothrow @nogc:

/// Threads share this without a lock. A lost update only changes how often one of them pauses.
struct Plan
{
    Stress stress;
    ulong seed; /// of this test's schedule
    uint test; /// counts from 1, so that each thread notices when the next one begins
    bool hasWaitedInVain; /// for a worker; the test then waits for no more
    uint arrivals; /// how many threads have come to their first pause
    uint pauses;
    uint overtakings; /// how often a thread has waited for another to pass it
    uint steps; /// counts the critical sections and atomic operations of all threads
    uint[509] visits; /// by call stack
}

__gshared Plan plan;

/// Valgrind runs one thread at a time, and translates each piece of code when it is first reached.
version (DubSan_thread) enum slowness = 1;
else enum slowness = 10;

/// For how many microseconds one piece of work may run before the next begins. TSan misses a race whose accesses
/// coincide, and a first access to a page takes long enough for that to be likely.
enum headStart = 500;

/// Call from a C constructor.
void readPlan()
{
    exempt((&plan)[0 .. 1]);
    exempt((&attempt)[0 .. 1]);
    plan.stress = chosenStress;
    usersSeed = chosenSeed;
    Trace first = void;
    first.record(); // it maps its table, for which there must be only one thread
    planTest();
}

/// Starts afresh, so that a test gets the same choices alone as after others. Each schedule has its own.
void planTest()
{
    plan.seed = Random(Random(usersSeed).next + attempt.schedule).next;
    plan.test++;
    plan.hasWaitedInVain = false;
    plan.arrivals = plan.pauses = plan.overtakings = 0;
    foreach (ref count; plan.visits) count = 0;
}

/// Whether to hold threads up for the work that is being handed out. That is done the first few times that a test
/// comes by one call stack, and ever more rarely after.
bool isWorthProvoking()
{
    if (plan.stress == Stress.off || plan.hasWaitedInVain) return false;
    Trace trace = void;
    hide();
    trace.record();
    reveal();
    const count = ++plan.visits[trace.hash % $];
    return count <= (plan.stress == Stress.hard ? 32 : 4) || !(count & count - 1);
}

/// Waits while `isDue` is false, for at most `limit` microseconds, and orders nothing. Returns whether it came true.
bool awaitUnseen(ulong limit, scope bool delegate() nothrow @nogc isDue)
{
    if (isDue()) return true;
    for (const start = microsecondsNow; microsecondsNow - start < limit * slowness;)
    {
        sleepUnseen(20 * slowness);
        if (isDue()) return true;
    }
    return false;
}

/// Like `awaitUnseen`, for a worker that has nothing else to do. On a busy machine it may be long in coming.
void awaitWorker(scope bool delegate() nothrow @nogc isDue)
{
    if (!awaitUnseen(500_000, isDue)) plan.hasWaitedInVain = true;
}

/// Adds to a count that threads share, and orders nothing. Returns the sum.
int addUnseen(ref int count, int amount)
{
    int sum;
    unseen({ sum = atomicOp!"+="(*cast(shared) &count, amount); });
    return sum;
}

/// Replaces a word that threads share if it is still as `expected`, and orders nothing.
bool swapUnseen(ref size_t word, size_t expected, size_t value)
{
    bool isSwapped;
    unseen({ isSwapped = cas(cast(shared) &word, expected, value); });
    return isSwapped;
}

private __gshared ulong usersSeed;
