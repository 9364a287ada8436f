/**
 * Pauses threads where they start, wake and synchronize.
 *
 * That changes who gets to a lock first, and so which accesses the lock happens to order. It also parts two threads
 * that leave a barrier or a spin together: TSan misses a race whose accesses coincide, as neither has been recorded
 * when the other is checked. The seed decides each pause, and a test gets a bounded number of them.
 */
module dubsan.races.schedule.pauses;

import dubsan.platform.scheduler : sleepUnseen;
import dubsan.races.detector : hidden;
import dubsan.races.schedule.plan;

nothrow @nogc:

enum Point { start, launch, lock, unlock, wake, atomic }

/// Call on the thread that runs the tests.
void claimTestThread() { runsTests = true; }

/// Call where a thread comes to `point`.
void perturb(Point point)
{
    if (hidden) return;
    lastAddress = 0;
    if (!attempt.usedThreads)
    {
        if (runsTests) return;
        attempt.usedThreads = true;
    }
    const hard = plan.stress == Stress.hard;
    if (plan.stress == Stress.off || plan.pauses >= (hard ? 1000 : 200)) return;
    if (ownTest != plan.test) joinTest();
    if (point == Point.unlock || point == Point.atomic)
    {
        const own = ++plan.steps;
        // Bugs of order, such as check-then-act, need another thread's step between two of this one's.
        if (hard && plan.overtakings < 8 && choices.below(passed[point] + 3) == 0)
        {
            plan.overtakings++;
            const wanted = 1 + choices.below(2);
            awaitUnseen(10_000, () => plan.steps - own >= wanted);
        }
    }

    // A thread pauses at its first few points of each kind, and at its nth with a chance of about 1 in n.
    const certain = hard ? 8 : 2;
    if (choices.below(++passed[point]) >= certain) return;
    // The steps are longer than a thread takes to wake, so that the seed and not the machine decides who is first.
    const step = point <= Point.launch ? 250 : 100;
    const steps = choices.below(4) << (hard ? choices.below(3) : 0);
    if (!steps && point != Point.wake) return;
    plan.pauses++;
    // Two threads that paused together for equally long would go on together.
    sleepUnseen((steps * step + ordinal % 4 * 25 + 1) * (slowness > 1 ? 4 : 1));
}

/// Starts a thread by way of `create`, and returns the error that it does.
int launchThread(scope int delegate() nothrow @nogc create)
{
    attempt.usedThreads = true;
    if (ownTest != plan.test) joinTest();
    const before = plan.arrivals, error = create();
    // A thread's choices follow from its place in the order of arrival, so the first few are made to arrive in order.
    if (!error && plan.stress != Stress.off && before < 16 && !hidden)
        awaitUnseen(2000, () => plan.arrivals != before);
    perturb(Point.launch);
    return error;
}

/// Whether this thread's last synchronization was a load of `address` that gave another `value`.
bool endsSpin(const void* address, ulong value) { return ~cast(size_t) address == lastAddress && ~value != lastValue; }

/// Call after an atomic load.
void perturbAfterLoad(const void* address, ulong value)
{
    if (hidden) return;
    perturb(endsSpin(address, value) ? Point.wake : Point.atomic);
    lastAddress = ~cast(size_t) address;
    lastValue = ~value;
}

private:

bool runsTests;
uint ownTest, ordinal;
Random choices;
ulong[Point.max + 1] passed;
ulong lastAddress, lastValue; /// inverted, or the collector would take them for references

static this() { perturb(Point.start); }

void joinTest()
{
    ownTest = plan.test;
    ordinal = runsTests ? 0 : ++plan.arrivals;
    choices = Random(Random(plan.seed + ordinal).next);
    foreach (ref count; passed) count = 0;
}
