/// Older helgrinds know only `sem_wait`, and not the two other ways to take a semaphore.
/// DRD knows them all, and would take a tag at a semaphore's address for a mistake.
module dubsan.races.valgrind.semaphores;

import dubsan.platform.hook : original;
import dubsan.races.detector;

version (DubSan_helgrind):
extern (C) nothrow @nogc:

int __wrap_sem_post(void* semaphore)
{
    release(semaphore);
    return original!__wrap_sem_post(semaphore);
}

int __wrap_sem_trywait(void* semaphore)
{
    return taken(semaphore, original!__wrap_sem_trywait(semaphore));
}

int __wrap_sem_timedwait(void* semaphore, void* deadline)
{
    return taken(semaphore, original!__wrap_sem_timedwait(semaphore, deadline));
}

private extern (D) int taken(void* semaphore, int error)
{
    if (!error)
        acquire(semaphore);
    return error;
}
