/**
 * Looks for leaks when a program is stopped by Ctrl-C or SIGTERM, which is how a server's run ends.
 *
 * A signal may strike inside `malloc` or the collector, where no leak check can run, so a thread of ours does the check.
 */
module dubsan.runner.stopping;

import checker = dubsan.checkers;
import core.stdc.errno : errno;
import core.stdc.stdlib : getenv;
import core.sys.posix.pthread : pthread_create, pthread_detach, pthread_t;
import core.sys.posix.semaphore : sem_init, sem_post, sem_t, sem_wait;
import core.sys.posix.signal;
import core.sys.posix.time : nanosleep, timespec;
import core.sys.posix.unistd : getpid;
import dubsan.platform.linux : wasSent;
import dubsan.runner.channel : send;
import dubsan.runner.endings : speaksForTest;

/// Does nothing unless `DUB_SANITIZE_STOPPABLE` is set. A handler of the program's own, earlier or later, stands.
void checkLeaksWhenStopped()
{
    if (!getenv("DUB_SANITIZE_STOPPABLE") || sem_init(&asked, 0, 0)) return;
    // Our thread starts with every signal blocked, so that it takes none that the program waits for.
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    pthread_t thread;
    const failed = pthread_create(&thread, null, &dubsan_await_stop, null);
    pthread_sigmask(SIG_SETMASK, &usual, null);
    if (failed) return;
    pthread_detach(thread);

    foreach (signal; stopSignals)
    {
        sigaction_t action;
        sigaction(signal, null, &action);
        if (action.sa_handler !is SIG_DFL) continue;
        action.sa_sigaction = &dubsan_on_stop;
        action.sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER;
        sigaction(signal, &action, null);
    }
}

private:

immutable int[2] stopSignals = [SIGINT, SIGTERM];

__gshared sem_t asked;
__gshared int stoppedBy;

extern (C) void dubsan_on_stop(int signal, siginfo_t* info, void*) nothrow @nogc
{
    // A child that the program forked has no thread of ours, and a second Ctrl-C is in a hurry. A signal that was
    // sent may come twice for one request: to the group, and by way of the command.
    if (!speaksForTest || stoppedBy && !wasSent(info)) return endBy(signal);
    const saved = errno;
    stoppedBy = signal;
    sem_post(&asked);
    // The program is to go no further. Yet this thread may hold a lock that the check needs, so the wait is limited.
    for (auto rest = timespec(2, 0); nanosleep(&rest, &rest);) {}
    errno = saved;
}

extern (C) void* dubsan_await_stop(void*)
{
    while (sem_wait(&asked)) {}
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, null);
    version (D_BetterC) {} else
    {
        import core.thread : thread_attachThis;

        thread_attachThis();
    }
    checker.checkLeaks(true);
    send("exit", 128 + stoppedBy, checker.reportCount);
    endBy(stoppedBy);
    return null;
}

void endBy(int number) nothrow @nogc
{
    signal(number, SIG_DFL);
    kill(getpid(), number);
}
