/// glibc hands the stack of a detached thread to a later one, under a lock that Valgrind cannot see. The
/// thread-local variables are part of it, and would race with those of its last owner.
module dubsan.grind.stacks;

import core.stdc.errno : EAGAIN;
import core.stdc.stdlib : free, malloc;
import core.sys.posix.pthread : pthread_self;
import dubsan.common.hook : original;
import dubsan.races.detector;

extern (C) int __wrap_pthread_create(void* thread, void* attributes, Routine routine, void* argument)
{
    auto start = cast(Start*) malloc(Start.sizeof);
    if (!start)
        return EAGAIN;
    *start = Start(routine, argument);
    hide(); // it gives the variables their first values
    const error = original!__wrap_pthread_create(thread, attributes, &startAfresh, start);
    reveal();
    if (error)
        free(start);
    return error;
}

private:

alias Routine = extern (C) void* function(void*);

struct Start
{
    Routine routine;
    void* argument;
}

extern (C) void* startAfresh(void* given)
{
    auto start = *cast(Start*) given;
    // The variables lie between the first frame and glibc's record of the thread.
    const from = cast(void*) &start;
    forget(from[0 .. cast(void*) pthread_self() - from]);
    free(given);
    return start.routine(start.argument);
}
