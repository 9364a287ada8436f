/// Runs tests one at a time, in lock step with the command, so that whatever is reported or printed
/// between an order and its answer belongs to that test.
module dubsan.runner.worker;

import checker = dubsan.checkers;
import core.stdc.stdio : _IOLBF, fflush, setvbuf, stdout;
import core.stdc.stdlib : getenv;
import core.sys.posix.pthread : pthread_atfork;
import core.sys.posix.unistd : _exit, getpid;
import dubsan.platform.objects : addressOf;
import dubsan.platform.cpu : forgetRealUse, hasUsedReal;
import dubsan.runner.channel;
import dubsan.runner.code : invoke, Test;
import dubsan.runner.coverage;
import dubsan.runner.endings;
import dubsan.runner.entries : watchEntries;
import dubsan.runner.leftovers : sendLeftovers, watchForLeftovers;
import dubsan.runner.stopping : checkLeaksWhenStopped;
import dubsan.runner.wind_down : windDown;
import dubsan.support.stress : Attempt, attempt;

/// What a worker does when the command has no more tests for it.
enum NextStep
{
    shutDown, /// run the module destructors and exit
    runOwnWay, /// hand over to the package's own test runner or `main`
}

pragma(inline, false) NextStep work()
{
    claimEndings();
    pthread_atfork(null, null, &dubsan_announce_child);
    for (ReceivedOrder order = void;;)
    {
        order.receive();
        if (order.verb == "run")
            runTest(cast(Test) addressOf(order.number(0), order.number(1)), cast(uint) order.number(2));
        else if (order.verb == "audit") conclude(true);
        else if (order.verb == "wind-down")
        {
            windDown();
            saveCoverage();
            conclude(true);
        }
        else
        {
            watchEntries();
            restoreCoverage();
            checkLeaksWhenStopped();
            return order.verb == "finish" ? NextStep.shutDown : NextStep.runOwnWay;
        }
    }
}

private:

void runTest(Test test, uint schedule)
{
    __gshared bool lineBuffered; // as on a terminal, so that a crash loses no finished line
    if (!lineBuffered) setvbuf(stdout, null, _IOLBF, 0);
    lineBuffered = true;

    attempt = Attempt(schedule);
    checker.beginTest();
    const watchesReal = getenv("DUB_SANITIZE_WATCH_REAL") !is null;
    if (watchesReal) forgetRealUse();
    insideTest = true;
    watchForLeftovers();
    call(test);
    if (watchesReal && hasUsedReal) send("used-real");
    if (attempt.usedThreads) send("used-threads");
    sendLeftovers();
    insideTest = false;
    saveCoverage();
    conclude(false);
}

pragma(inline, false) void call(Test test)
{
    version (D_BetterC) test.invoke();
    else
    {
        import dubsan.runner.thrown : sendThrown;

        try test.invoke();
        catch (Throwable thrown)
        {
            if (!speaksForTest) leaveChild(1);
            sendThrown(thrown);
        }
    }
    if (!speaksForTest) leaveChild(0);
}

/// A child that the test forked has come back out of the test.
void leaveChild(int status)
{
    fflush(null);
    _exit(status);
}

void conclude(bool thorough)
{
    checker.checkLeaks(thorough);
    fflush(stdout);
    send("ended", checker.reportCount);
}

/// Each process writes its own report file; this tells the command whose test a new one belongs to.
extern (C) void dubsan_announce_child() nothrow @nogc { send("child", getpid()); }
