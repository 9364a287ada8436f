/// The calls in which a thread waits for another, as `dubsan.races.schedule` wants to hear of them.
module dubsan.races.waits;

import dubsan.platform.hook : original;
import dubsan.races.detector : keepCaller;
import dubsan.races.rwmutex : isInReadWriteMutex, waitInner;
import dubsan.races.schedule.pauses : perturb, Point;
import dubsan.races.schedule.pools : stopSubmitting;

version (DubSan_thread) import dubsan.races.tsan.nesting : whileGivenUp;

nothrow @nogc:

extern (C)
{
    int __wrap_pthread_cond_wait(void* condition, void* mutex)
    {
        mixin(keepCaller);
        return onCondition!__wrap_pthread_cond_wait(condition, mutex);
    }

    int __wrap_pthread_cond_timedwait(void* condition, void* mutex, void* deadline)
    {
        mixin(keepCaller);
        return onCondition!__wrap_pthread_cond_timedwait(condition, mutex, deadline);
    }

    int __wrap_sem_wait(void* semaphore) { return waitIn!__wrap_sem_wait(semaphore); }
    int __wrap_pthread_join(size_t thread, void** result) { return waitIn!__wrap_pthread_join(thread, result); }

    int __wrap_nanosleep(void* length, void* rest)
    {
        stopSubmitting();
        return original!__wrap_nanosleep(length, rest);
    }
}

private:

int waitIn(alias wrapper, Args...)(Args args)
{
    stopSubmitting();
    scope (exit) perturb(Point.wake);
    return original!wrapper(args);
}

int onCondition(alias wrapper, Deadline...)(void* condition, void* mutex, Deadline deadline)
{
    if (isInReadWriteMutex) return waitInner(Deadline.length != 0);
    version (DubSan_thread) return whileGivenUp(mutex, () => waitIn!wrapper(condition, mutex, deadline));
    else return waitIn!wrapper(condition, mutex, deadline);
}
