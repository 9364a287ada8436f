/**
 * Has the tasks of a `TaskPool` run side by side.
 *
 * Left alone, a short task is run by the thread that forces it, or is over before the next is submitted. Program
 * order or the pool's own lock then orders it with everything else, and no race shows. So the submitter waits until
 * an idle worker has taken the task, and that worker lingers until the next tasks have been taken too.
 */
module dubsan.races.schedule.pools;

import core.sync.mutex : Mutex;
import core.thread : Thread;
import dubsan.platform.hook : original;
import dubsan.platform.processors : withProcessors;
import dubsan.races.detector;
import dubsan.races.schedule.plan;
import std.parallelism : TaskPool, totalCPUs;
static import std.parallelism;

private alias member(alias owner, string name) = __traits(getMember, owner, name);
private alias AbstractTask = member!(std.parallelism, "AbstractTask");
private alias TaskStatus = member!(std.parallelism, "TaskStatus");

pragma(mangle, "__wrap_" ~ member!(TaskPool, "abstractPut").mangleof)
extern (C) void submit(void* pool, AbstractTask* task)
{
    const provoked = hasIdleWorker(pool) && isWorthProvoking;
    if (provoked)
    {
        exempt((&task.taskStatus)[0 .. 1]);
        isSubmitting = everyPool.workersLinger = true;
    }
    original!submit(pool, task);
    if (provoked) awaitTaking(pool, task);
}

/// A thread that needs a task's result runs it itself, unless a worker has begun.
pragma(mangle, "__wrap_" ~ member!(TaskPool, "tryDeleteExecute").mangleof)
extern (C) void runUnlessTaken(void* pool, AbstractTask* task)
{
    stopSubmitting();
    exempt((&task.taskStatus)[0 .. 1]);
    if (task.taskStatus == TaskStatus.notStarted && hasIdleWorker(pool) && isWorthProvoking) awaitTaking(pool, task);
    nested({ (cast(typeof(&runUnlessTaken)) &original!runUnlessTaken)(pool, task); });
}

/// Runs `work`, which may finish tasks, although a worker that does it is not done with its own.
void nested(scope void delegate() work)
{
    nesting++;
    scope (exit) nesting--;
    work();
}

nothrow @nogc:

/// Call from a C constructor. A pool has a worker for each processor but one, and two tasks need two workers. Programs
/// size their own arrays by `totalCPUs`, so it is that number which grows. Phobos keeps the first that it computes.
void preparePools()
{
    exempt((&everyPool)[0 .. 1]);
    if (plan.stress != Stress.off) withProcessors(3, { counted = totalCPUs; });
}

bool hasIdleWorker(const void* pool)
{
    return busyIn(pool) < cast(int) __traits(getMember, cast(TaskPool) pool, "pool").length;
}

/// Call where a thread is about to wait. The tasks that it has submitted may be what it waits for.
void stopSubmitting()
{
    if (isSubmitting) isSubmitting = everyPool.workersLinger = false;
}

/// Call when this thread is about to look for a task in the pool that has this `status`.
void noteSeeking(const void* status)
{
    if (!ownPool || status !is &__traits(getMember, ownPool, "status")) return stopSubmitting();
    becomeIdle();
    isSeeking = true;
}

/// Call before the status of a task is set.
void noteStatusSet(ubyte status)
{
    if (status == TaskStatus.done && !nesting) becomeIdle();
}

/// Call after `mutex` has been unlocked. A worker that leaves its pool's queue has a task.
void notePoolUnlock(const void* mutex)
{
    if (!isSeeking) return;
    const queue = cast(void*) __traits(getMember, ownPool, "queueMutex");
    if (cast(size_t)(mutex - queue) >= __traits(classInstanceSize, Mutex)) return;
    isSeeking = false;
    isBusy = true;
    const pool = cast(void*) ownPool, place = addUnseen(busyIn(pool), 1);
    if (!everyPool.workersLinger) return;
    if (hasIdleWorker(pool)) awaitUnseen(50_000, () => !everyPool.workersLinger || !hasIdleWorker(pool));
    everyPool.workersLinger = false;
    awaitUnseen(headStart, () => busyIn(pool) <= place);
}

private:

struct AllPools
{
    bool workersLinger;
    int[251] busy; /// by the pool's address; two pools that share a count only seem busier than they are
}

__gshared AllPools everyPool;
__gshared uint counted;

TaskPool ownPool;
bool isSubmitting, isSeeking, isBusy;
uint nesting;

static this()
{
    if (auto worker = cast(member!(std.parallelism, "ParallelismThread")) Thread.getThis) ownPool = worker.pool;
}

static ~this() { becomeIdle(); }

ref int busyIn(const void* pool) { return everyPool.busy[cast(size_t) pool / 16 % $]; }

void becomeIdle()
{
    if (isBusy) addUnseen(busyIn(cast(void*) ownPool), -1);
    isBusy = false;
}

void awaitTaking(void* pool, AbstractTask* task)
{
    awaitWorker(() => task.taskStatus != TaskStatus.notStarted || !hasIdleWorker(pool));
}
