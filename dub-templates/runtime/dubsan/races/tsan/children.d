/**
 * Lets a forked child start threads. glibc gives them the stacks, and so the ids, of the threads that the fork left
 * behind. The TSan of GCC 12 still knows those ids, and dies with "dup thread with used id". So in a child,
 * each thread gets a stack that is new, and that is never given back.
 */
module dubsan.races.tsan.children;

import core.sys.posix.pthread;
import core.sys.posix.sys.mman;
import core.sys.posix.unistd : getpid;
import dubsan.leftovers.record : noteStartedThread;
import dubsan.platform.glibc : pthread_getattr_default_np;
import dubsan.platform.hook : original;
import dubsan.platform.memory : pageSize;
import dubsan.races.schedule.pauses : launchThread;

nothrow @nogc:

/// Call in a process that has no other threads, and was not forked from one that had.
void noteSingleThreaded()
{
    threadsOwner = 0;
}

extern (C) int __wrap_pthread_create(void* thread, const pthread_attr_t* attributes, void* routine, void* argument)
{
    if (!threadsOwner)
        threadsOwner = getpid();
    pthread_attr_t own;
    const isNew = threadsOwner != getpid() && withNewStack(attributes, own);
    const error = launchThread(() => original!__wrap_pthread_create(thread, isNew ? &own : attributes, routine, argument));
    return noteStartedThread(thread, error);
}

private:

/// The first process, of this one and its ancestors, that started a thread.
__gshared int threadsOwner;

/// Makes `own` like `given`, with a new stack. Returns false if `given` has a stack already, or there is no room.
bool withNewStack(const pthread_attr_t* given, out pthread_attr_t own)
{
    const guard = pageSize;
    if (given)
        own = *given;
    else if (pthread_getattr_default_np(&own))
        return false;
    void* start;
    size_t size;
    pthread_attr_getstack(&own, &start, &size);
    if (start + size !is null || pthread_attr_getstacksize(&own, &size))
        return false;
    start = mmap(null, guard + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    return start !is MAP_FAILED && !mprotect(start, guard, PROT_NONE) && !pthread_attr_setstack(&own, start + guard, size);
}
