/// Says where a test was when it raised a signal, called `exit`, or ran out of time.
module dubsan.runner.endings;

import core.stdc.errno : errno;
import core.stdc.stdio : fflush;
import core.sys.posix.signal;
import core.sys.posix.unistd : _exit, getpid;
import dubsan.checkers : reportCount;
import dubsan.platform.glibc : on_exit;
import dubsan.platform.linux : wasSent;
import dubsan.platform.cpu : Registers;
import dubsan.runner.channel;
import dubsan.runner.code;
import dubsan.runner.whereabouts : sendWhereabouts;

nothrow @nogc:

/// True while a test runs, when `exit` is a way to fail and not the end of the run.
__gshared bool insideTest;

/// druntime replaces the checker's handlers just before the tests; remember them while they are there.
void noteSignalHandlers()
{
    foreach (i, signal; fatalSignals) sigaction(signal, null, &checkersHandlers[i]);
}

/// Lets the command ask where each thread is. A module constructor may hang too.
void takeQuestions() { handle(whereAreYou, &dubsan_on_where_are_you, SA_RESTART); }

void watchEndings()
{
    prepareUnwinder();
    provideSignalStack();
    foreach (i, signal; fatalSignals)
    {
        sigaction_t current;
        sigaction(signal, null, &current);
        const usersOwn = current.sa_handler !is checkersHandlers[i].sa_handler;
        if (signal == SIGSEGV || signal == SIGBUS || !usersOwn) handle(signal, &dubsan_on_fatal_signal);
    }
    takeQuestions(); // again, as a constructor may have reset every signal
    on_exit(&dubsan_on_exit, null);
}

/// A test's own children inherit our handlers, but only this process speaks for the test.
void claimEndings() { speaker = getpid(); }

bool speaksForTest() { return getpid() == speaker; }

/// Leaves at once: module destructors may delete what other workers still use.
void abandonTest(int status)
{
    fflush(null);
    sendStack();
    _exit(status);
}

private:

immutable int[5] fatalSignals = [SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT];

/// The command's question to each thread of a test that hangs. TSan holds most signals back until the
/// thread next calls into it, which a busy loop never does; this one it delivers at once.
enum whereAreYou = SIGSYS;

__gshared sigaction_t[fatalSignals.length] checkersHandlers;
__gshared int speaker;

void handle(int signal, typeof(&dubsan_on_fatal_signal) handler, int flags = 0)
{
    sigaction_t action;
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | flags;
    sigaction(signal, &action, null);
}

/// After a stack overflow, a handler has nowhere else to run.
void provideSignalStack()
{
    import core.sys.posix.sys.mman;

    stack_t stack;
    sigaltstack(null, &stack);
    if (!(stack.ss_flags & SS_DISABLE)) return;
    enum size = 256 * 1024;
    stack = stack_t(mmap(null, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0), 0, size);
    sigaltstack(&stack, null);
}

void* interruptedAt(void* context) { return cast(void*) Registers(context).programCounter; }

extern (C) void dubsan_on_fatal_signal(int signal, siginfo_t* info, void* context)
{
    foreach (i, fatal; fatalSignals)
        if (signal == fatal) sigaction(signal, &checkersHandlers[i], null);
    if (speaksForTest)
    {
        send("signal", signal);
        sendStack(interruptedAt(context));
    }
    // A fault strikes again on return, now at the checker's handler. A signal that was sent must be sent again.
    if (wasSent(info)) raise(signal);
}

extern (C) void dubsan_on_where_are_you(int, siginfo_t*, void* context)
{
    const saved = errno; // the thread goes on if it was not stuck after all
    if (speaksForTest || !speaker) sendWhereabouts(interruptedAt(context));
    errno = saved;
}

/// Tells the status that the program chose, which a sanitizer may yet replace with its own.
extern (C) void dubsan_on_exit(int status, void*)
{
    if (!speaksForTest) return;
    send("exit", status & 0xff, reportCount);
    if (insideTest) abandonTest(status);
}
