/// The initialised process, which forks workers as the runner asks.
module dubsan.core.server;

import core.stdc.errno : EINTR, errno;
import core.stdc.stdio : fflush;
import core.sys.posix.signal : SIGKILL;
import core.sys.posix.sys.wait : waitpid;
import core.sys.posix.unistd : fork, setpgid;
import dubsan.core.checker;
import dubsan.core.coverage;
import dubsan.core.endings : watchEndings;
import dubsan.core.forking : forkIsSafe;
import dubsan.core.port;
import dubsan.core.worker;

/// Serves the runner. Returns only in a worker, with what that process is to do next.
Sequel serve(bool hasOwnRunner)
{
    const forkable = forkIsSafe; // first, since a checker that warns opens its report
    void delegate(const(char)[]) nothrow @nogc unchecked = (what) { send("unchecked", what); };
    callChecker!"verify"(unchecked);
    watchEndings();
    saveCoverage();
    callChecker!"checkLeaks"(false); // last, or each worker would look again at what we allocated
    fflush(null); // or each fork would print what constructors left in a buffer
    send("ready", forkable, hasOwnRunner, reportCount);

    for (Command command = void;;)
    {
        command.receive();
        if (command.verb == "reap") send("reaped", reap(cast(int) command.number(0)));
        else if (command.verb == "work")
        {
            send("working");
            return work();
        }
        else if (command.verb == "fork" && forkWorker(command.path)) return work();
    }
}

private:

extern (C) int prctl(int, size_t, size_t, size_t, size_t) nothrow @nogc;

/// Returns true in the new worker, which then talks through `port`.
bool forkWorker(const(char)[] port)
{
    const worker = fork();
    if (worker < 0) send("unforked", errno);
    else setpgid(worker, worker); // on both sides, so that the group exists whichever runs first
    if (worker > 0) send("forked", worker);
    if (worker) return false;

    enum signalOnParentDeath = 1;
    prctl(signalOnParentDeath, SIGKILL, 0, 0, 0);
    connect(port);
    redirectOutput();
    callChecker!"afterFork"();
    return true;
}

uint reap(int worker)
{
    int status;
    while (waitpid(worker, &status, 0) < 0 && errno == EINTR) {}
    return status;
}
