/// Red zones make a frame several times as large. This enlarges each stack to match, so that a program can
/// recurse as deep as it does without ASan.
module dubsan.heap.stacks.room;

import core.sys.posix.pthread;
import core.sys.posix.sys.resource : getrlimit, rlimit, RLIMIT_STACK, setrlimit;
import dubsan.common.hook;

nothrow @nogc:

/// The stack that stands in for one of `size` bytes. Writing a report takes room of its own.
size_t enlarged(size_t size)
{
    enum growth = 8, reportRoom = 128 << 10, mostAdded = 256 << 20;
    return size + reportRoom + (size < mostAdded / (growth - 1) ? size * (growth - 1) : mostAdded);
}

/// Call before any thread starts.
void enlargeStacks()
{
    redirect!(dubsan.heap.stacks.room);
    enlargeMainStack();
    // An older glibc cannot be told to keep stacks this large after their threads end: see `checker/heap.rs`.
    if (strverscmp(gnu_get_libc_version(), "2.34") < 0) return;
    pthread_attr_t usual;
    size_t size;
    if (pthread_getattr_default_np(&usual)) return;
    if (!pthread_attr_getstacksize(&usual, &size) && !__wrap_pthread_attr_setstacksize(&usual, size))
        pthread_setattr_default_np(&usual);
    pthread_attr_destroy(&usual);
}

extern (C) int __wrap_pthread_attr_setstacksize(pthread_attr_t* attributes, size_t size)
{
    const refusal = original!__wrap_pthread_attr_setstacksize(attributes, size);
    return refusal ? refusal : original!__wrap_pthread_attr_setstacksize(attributes, enlarged(size));
}

private:

/// The kernel grows this stack on demand, up to the current limit, into a gap of at least 128 MB.
void enlargeMainStack()
{
    enum fitsInGap = 120 << 20;
    rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) || limit.rlim_cur >= fitsInGap) return;
    const before = limit.rlim_cur, most = limit.rlim_max < fitsInGap ? limit.rlim_max : fitsInGap;
    limit.rlim_cur = enlarged(before) < most ? enlarged(before) : most;
    if (setrlimit(RLIMIT_STACK, &limit)) return;

    // ASan has taken the old bounds. It learns new ones only from a switch, and tells the old ones only after one.
    void* fakeStack;
    const(void)* start;
    size_t size;
    const added = limit.rlim_cur - before;
    __sanitizer_start_switch_fiber(&fakeStack, null, 0);
    __sanitizer_finish_switch_fiber(fakeStack, &start, &size);
    __sanitizer_start_switch_fiber(&fakeStack, start - added, size + added);
    __sanitizer_finish_switch_fiber(fakeStack, null, null);
}

extern (C)
{
    void __sanitizer_start_switch_fiber(void** fakeStack, const void* start, size_t size);
    void __sanitizer_finish_switch_fiber(void* fakeStack, const(void)** start, size_t* size);
    int pthread_getattr_default_np(pthread_attr_t*);
    int pthread_setattr_default_np(const pthread_attr_t*);
    const(char)* gnu_get_libc_version();
    int strverscmp(const char*, const char*);
}
