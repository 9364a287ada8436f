/// Instrumented frames are larger. This enlarges each stack to match, so that a program can recurse as deep as it
/// does without a sanitizer.
module dubsan.platform.stack_sizes;

import core.sys.posix.pthread;
import core.sys.posix.sys.resource : getrlimit, rlimit, RLIMIT_STACK, setrlimit;
import dubsan.platform.glibc;
import dubsan.platform.hook;

nothrow @nogc:

/// The stack that replaces one of `size` bytes.
size_t enlarged(size_t size)
{
    // Writing a report takes room of its own. So does TSan's state for a thread, which glibc carves from its stack.
    version (DubSan_thread) enum growth = 3, extra = 1 << 20;
    else enum growth = 8, extra = 128 << 10;
    enum mostAdded = 256 << 20;
    return size + extra + (size < mostAdded / (growth - 1) ? size * (growth - 1) : mostAdded);
}

/// Call before any thread starts.
void enlargeThreadStacks()
{
    redirect!(dubsan.platform.stack_sizes);
    // An older glibc cannot be told to keep stacks this large after their threads end, as the command does
    // through `GLIBC_TUNABLES`.
    if (libcIsOlderThan("2.34")) return;
    pthread_attr_t usual;
    size_t size;
    if (pthread_getattr_default_np(&usual)) return;
    if (!pthread_attr_getstacksize(&usual, &size) && !__wrap_pthread_attr_setstacksize(&usual, size))
        pthread_setattr_default_np(&usual);
    pthread_attr_destroy(&usual);
}

/// The kernel grows this stack on demand, up to the current limit, into a gap of at least 128 MB.
/// Returns how many bytes it has gained.
size_t enlargeMainStack()
{
    enum fitsInGap = 120 << 20;
    rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) || limit.rlim_cur >= fitsInGap) return 0;
    const before = limit.rlim_cur, most = limit.rlim_max < fitsInGap ? limit.rlim_max : fitsInGap;
    limit.rlim_cur = enlarged(before) < most ? enlarged(before) : most;
    return setrlimit(RLIMIT_STACK, &limit) ? 0 : limit.rlim_cur - before;
}

extern (C) int __wrap_pthread_attr_setstacksize(pthread_attr_t* attributes, size_t size)
{
    const refusal = original!__wrap_pthread_attr_setstacksize(attributes, size);
    return refusal ? refusal : original!__wrap_pthread_attr_setstacksize(attributes, enlarged(size));
}
