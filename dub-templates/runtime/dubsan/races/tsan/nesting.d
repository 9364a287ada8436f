/**
 * Lets a thread hold any number of mutexes. TSan's deadlock detector has room for 64 for each thread, and at the
 * next one fails a check and hangs.
 *
 * Past a limit, we tell TSan that a mutex has been unlocked as soon as it is taken, and that it is held again just
 * before it is given up. It still orders accesses, and only the order of later locks against it goes unchecked.
 */
module dubsan.races.tsan.nesting;

import dubsan.platform.hook : original;

nothrow @nogc:

/// Call once `mutex` has been taken.
void noteTaken(void* mutex)
{
    if (auto known = find(mutex))
        known.times++;
    else if (shownCount < shown.length)
        shown[shownCount++] = Held(~cast(size_t) mutex, 1);
    else
    {
        concealed++;
        conceal(mutex);
    }
}

/// Call before `mutex` is given up.
void noteGivingUp(void* mutex)
{
    if (auto known = find(mutex))
    {
        if (--known.times == 0)
            *known = shown[--shownCount];
    }
    else if (concealed)
    {
        concealed--;
        show(mutex);
    }
}

extern (C) int __wrap_pthread_mutex_trylock(void* mutex)
{
    const error = original!__wrap_pthread_mutex_trylock(mutex);
    if (!error)
        noteTaken(mutex);
    return error;
}

/// Runs `wait`, which gives `mutex` up and takes it again.
int whileGivenUp(void* mutex, scope int delegate() nothrow @nogc wait)
{
    const isConcealed = concealed && !find(mutex);
    if (isConcealed)
        show(mutex);
    const error = wait();
    if (isConcealed)
        conceal(mutex);
    return error;
}

private:

struct Held
{
    size_t inverted; /// or the collector would take it for a reference
    size_t times;
}

/// The rest of TSan's room is for the locks that we do not see, such as those of C libraries.
Held[48] shown;
size_t shownCount, concealed;

Held* find(const void* mutex)
{
    foreach_reverse (ref held; shown[0 .. shownCount])
        if (held.inverted == ~cast(size_t) mutex)
            return &held;
    return null;
}

void conceal(void* mutex)
{
    __tsan_mutex_pre_unlock(mutex, 0);
    __tsan_mutex_post_unlock(mutex, 0);
}

/// As an attempt, which cannot deadlock and so counts for no order of locks.
void show(void* mutex)
{
    enum attempt = 1 << 4;
    __tsan_mutex_pre_lock(mutex, attempt);
    __tsan_mutex_post_lock(mutex, attempt, 0);
}

extern (C):

void __tsan_mutex_pre_lock(void* mutex, uint flags);
void __tsan_mutex_post_lock(void* mutex, uint flags, int recursion);
int __tsan_mutex_pre_unlock(void* mutex, uint flags);
void __tsan_mutex_post_unlock(void* mutex, uint flags);
