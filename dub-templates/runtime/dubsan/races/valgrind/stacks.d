/// glibc hands the stack of a detached thread to a later one, under a lock that Valgrind cannot see. The
/// thread-local variables are part of it, and would race with those of its last owner.
module dubsan.races.valgrind.stacks;

import core.stdc.errno : EAGAIN;
import core.stdc.stdlib : free, malloc;
import dubsan.leftovers.record : noteStartedThread;
import dubsan.platform.glibc : threadLocalsAbove;
import dubsan.platform.hook : original;
import dubsan.races.detector;
import dubsan.races.schedule.pauses : launchThread;

extern (C) int __wrap_pthread_create(void* thread, void* attributes, Routine routine, void* argument)
{
    auto start = cast(Start*) malloc(Start.sizeof);
    if (!start)
        return EAGAIN;
    *start = Start(routine, argument);
    const error = launchThread({
        hide(); // it gives the variables their first values
        scope (exit) reveal();
        return original!__wrap_pthread_create(thread, attributes, &dubsan_start_afresh, start);
    });
    if (error)
        free(start);
    return noteStartedThread(thread, error);
}

private:

alias Routine = extern (C) void* function(void*);

struct Start
{
    Routine routine;
    void* argument;
}

extern (C) void* dubsan_start_afresh(void* given)
{
    auto start = *cast(Start*) given;
    forget(threadLocalsAbove(&start));
    free(given);
    return start.routine(start.argument);
}
