/**
 * Has the work units of `parallel`, `amap` and `map` run side by side, and keeps the loop from ordering them.
 *
 * Each thread in such a loop runs the same delegate of `std.parallelism`. That loads a flag, takes the next unit with
 * an atomic counter or under a mutex, runs it, and starts again. We know the three by that order. The two atomics are
 * hidden, since they would order each unit before those that are taken after it. At the flag, threads take turns,
 * or a short loop would be over before a worker has woken.
 */
module dubsan.races.schedule.loops;

import dubsan.platform.scheduler : microsecondsNow;
import dubsan.races.detector;
import dubsan.races.schedule.plan;
import dubsan.races.schedule.pools : hasIdleWorker, nested, stopSubmitting;
static import std.parallelism;

private alias submitAndExecute = __traits(getMember, std.parallelism, "submitAndExecute");

/// The compilers differ in the order of the parameters of a D function, so this is one too.
pragma(mangle, "__wrap_" ~ submitAndExecute.mangleof)
void runLoop(void* pool, scope void delegate() takeUnits)
{
    stopSubmitting();
    auto loop = &loops.ring[loops.started++ % $];
    const turns = hasIdleWorker(pool) && isWorthProvoking ? (plan.stress == Stress.hard ? 64 : 12) : 0;
    *loop = Loop(~cast(size_t) pool, &share, 0, turns);

    scope void delegate() takePart = {
        auto outer = share;
        share = Share(loop, ~cast(size_t) takeUnits.ptr);
        addUnseen(loop.threads, 1);
        scope (exit)
        {
            loop.turnsLeft = 0;
            share = outer;
        }
        takeUnits();
    };
    scope void delegate() submit = { submitInPhobos(pool, takePart); };
    nested(submit);
}

pragma(mangle, "__real_" ~ submitAndExecute.mangleof)
private void submitInPhobos(void* pool, scope void delegate() takeUnits);

nothrow @nogc:

/// Call from a C constructor.
void prepareLoops() { exempt((&loops)[0 .. 1]); }

/// Call before an atomic operation. Returns whether it is the loop's own, and must order nothing.
bool isLoopsOwn(const void* address, size_t size, bool isLoad)
{
    if (!share.loop) return false;
    const inverted = ~cast(size_t) address;
    // Both are locals of the function that made the delegate.
    const isInFrame = inverted - share.frame + 1024 < 2048;
    if (!share.flag) share.flag = isInFrame && isLoad && size == 1 ? inverted : unknown;
    else if (!share.dealer) share.dealer = isInFrame && !isLoad && size == size_t.sizeof ? inverted : unknown;
    if (share.flag == unknown) return false;

    if (inverted == share.flag && isLoad) awaitTurn(*share.loop);
    return inverted == share.flag || inverted == share.dealer;
}

/// Call before `mutex` is locked. A loop over an input range deals its units out under one.
void noteLoopLock(const void* mutex)
{
    if (share.flag && !share.dealer && !hidden) share.dealer = ~cast(size_t) mutex;
}

private:

enum size_t unknown = 1, finished = 1;

/// Addresses here are inverted, or the collector would take them for references.
struct Loop
{
    size_t pool;
    const(Share)* submitter; /// stands for its thread
    size_t turn; /// the `Share` of the thread that took the last unit, plus `finished` once that is done
    int turnsLeft;
    int threads;
    bool hasChangedHands;
}

/// A loop's record outlives it, since a fiber that yields inside one leaves its thread with a reference.
struct LoopRing
{
    Loop[64] ring;
    uint started;
}

__gshared LoopRing loops;

/// What this thread knows of the innermost loop that it is in.
struct Share
{
    Loop* loop;
    size_t frame, flag;
    size_t dealer; /// the counter or the mutex
}

Share share;

/// Returns once this thread may take a unit: when another has taken the last one, and has finished it or had a head start.
void awaitTurn(ref Loop loop)
{
    const own = cast(size_t) &share;
    size_t lastSeen;
    ulong seenSince;
    bool hasTurn;

    bool takeTurn()
    {
        if (hasTurn || loop.turnsLeft <= 0) return true;
        const turn = loop.turn;
        if ((turn & ~finished) == own) return false;
        if (turn && !(turn & finished))
        {
            if (turn != lastSeen) seenSince = microsecondsNow;
            lastSeen = turn;
            if (microsecondsNow - seenSince < headStart) return false;
        }
        if (!swapUnseen(loop.turn, turn, own)) return false;
        if (turn) loop.hasChangedHands = true;
        loop.turnsLeft--;
        return hasTurn = true;
    }

    bool isAlone() { return loop.submitter is &share && !hasIdleWorker(cast(void*) ~loop.pool) && loop.threads < 2; }

    if (loop.turnsLeft <= 0) return;
    swapUnseen(loop.turn, own, own + finished);
    if (!loop.hasChangedHands) awaitWorker(() => takeTurn || isAlone);
    // A worker counts as busy a moment before it comes here. Later on, the others may be in long units.
    if (!awaitUnseen(20_000, &takeTurn)) loop.turnsLeft = 0;
}
