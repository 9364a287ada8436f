/// The initialised process, which forks workers as the command asks.
module dubsan.runner.server;

import checker = dubsan.checkers;
import core.stdc.errno : EINTR, errno;
import core.stdc.stdio : fflush;
import core.sys.posix.sys.wait : waitpid;
import core.sys.posix.unistd : fork, setpgid;
import dubsan.platform.linux : dieWithParent;
import dubsan.runner.channel;
import dubsan.runner.coverage;
import dubsan.runner.endings : watchEndings;
import dubsan.runner.forking : forkIsSafe;
import dubsan.runner.worker;

/// Serves the command. Returns only in a worker, with what that process is to do next.
pragma(inline, false) NextStep serve(bool hasOwnRunner)
{
    const forkable = forkIsSafe; // first, since a checker that warns opens its report
    void delegate(const(char)[]) nothrow @nogc unchecked = (what) { send("unchecked", what); };
    checker.verify(unchecked);
    watchEndings();
    saveCoverage();
    checker.checkLeaks(false); // last, or each worker would look again at what we allocated
    fflush(null); // or each fork would print what constructors left in a buffer
    send("ready", forkable, hasOwnRunner, checker.reportCount);

    for (ReceivedOrder order = void;;)
    {
        order.receive();
        if (order.verb == "reap") send("reaped", reap(cast(int) order.number(0)));
        else if (order.verb == "work")
        {
            send("working");
            return work();
        }
        else if (order.verb == "fork" && forkWorker(order.path)) return work();
    }
}

private:

/// Returns true in the new worker, which then talks through `channel`.
bool forkWorker(const(char)[] channel)
{
    const worker = fork();
    if (worker < 0) send("unforked", errno);
    else setpgid(worker, worker); // on both sides, so that the group exists whichever runs first
    if (worker > 0) send("forked", worker);
    if (worker) return false;

    dieWithParent();
    connect(channel);
    redirectOutput();
    checker.afterFork();
    return true;
}

uint reap(int worker)
{
    int status;
    while (waitpid(worker, &status, 0) < 0 && errno == EINTR) {}
    return status;
}
