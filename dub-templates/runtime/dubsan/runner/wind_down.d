/// What druntime does when a program ends, short of the shared module destructors. Those run only once, in the last
/// worker, since they may delete what the other workers use.
module dubsan.runner.wind_down;

version (D_BetterC) void windDown() {}
else:

import core.memory : GC;
import core.stdc.stdio : fflush, fprintf, stderr;
import core.sys.posix.unistd : _exit;
import core.thread : thread_joinAll;
import dubsan.checkers : reportCount;
import dubsan.platform.glibc : eraseStaleReferences;
import dubsan.platform.linux : threadCount;
import dubsan.runner.channel : send;
import dubsan.runner.thrown : sendThrown;

/// Waits for the threads that tests have left running, and finalizes their garbage.
void windDown()
{
    // The compiler would drop the handler around a call that it knows to be nothrow, yet finalizers throw Errors.
    __gshared void function() mayThrow = &joinAndFinalize;
    try mayThrow();
    catch (Throwable thrown)
    {
        sendThrown(thrown);
        const name = typeid(thrown).name;
        fprintf(stderr, "%.*s: %.*s\n", cast(int) name.length, name.ptr, cast(int) thrown.msg.length, thrown.msg.ptr);
        fflush(null);
        // The collector may still be locked, so nothing more can run here.
        send("exit", 1, reportCount);
        _exit(1);
    }
}

private:

void joinAndFinalize()
{
    // Thread-local destructors are what tells `std.concurrency`'s threads, and vibe-core's, to end.
    if (threadCount != 1) rt_moduleTlsDtor();
    thread_joinAll();
    eraseStaleReferences(); // or the collector's frames would inherit pointers that the test's frames left
    GC.collect();
}

extern (C) void rt_moduleTlsDtor();
