/// Stands in front of the C library's functions that open a descriptor, or start a thread or a process. Those that
/// close and join need no hook, since the kernel can say what is still there.
module dubsan.leftovers.hooks;

import core.stdc.stdio : FILE;
import core.sys.posix.pthread : pthread_attr_t, pthread_t;
import dubsan.leftovers.record;
import dubsan.platform.hook : original;

// The race detectors have hooks of their own on `pthread_create`, which record the thread.
version (D_BetterC) version = HooksThreads;
else version (DubSanWithoutHooks) version = HooksThreads;
else version (DubSan_thread) version = TellsTsanOfCallers;
else version (DubSan_helgrind) {}
else version (DubSan_drd) {}
else version = HooksThreads;

// TSan learns of a call from the function that is called, so a hook would hide its caller from a report.
version (TellsTsanOfCallers)
{
    import dubsan.races.detector.tsan : popFrame, pushFrame, returnAddress;

    private enum prologue = "pushFrame(returnAddress(0)); scope (exit) popFrame();";
}
else private enum prologue = "";

extern (C) nothrow @nogc:

static foreach (name; [
    "open", "open64", "openat", "openat64", "__open_2", "__open64_2", "creat", "creat64", "mkstemp", "mkstemp64",
    "mkostemp", "mkostemp64", "dup", "socket", "accept", "accept4", "epoll_create", "epoll_create1", "eventfd",
    "timerfd_create", "inotify_init", "inotify_init1",
])
    mixin(hook!("int", name, "noteDescriptor(result);"));

static foreach (name; ["fopen", "fopen64", "tmpfile", "tmpfile64", "popen"])
    mixin(hook!("FILE*", name, "if (result) noteDescriptor(fileno_unlocked(result));"));

static foreach (name; ["pipe", "pipe2"])
    mixin(hook!("int", name, "if (!result) notePair(a);"));

static foreach (name; ["posix_spawn", "posix_spawnp"])
    mixin(hook!("int", name, "if (!result && a) noteChild(*cast(int*) a);"));

mixin(hook!("int", "socketpair", "if (!result) notePair(d);"));
mixin(hook!("int", "signalfd", "if (cast(int) a == -1) noteDescriptor(result);"));
mixin(hook!("void*", "opendir", "if (result) noteDescriptor(dirfd(result));"));
mixin(hook!("int", "fork", "if (result > 0) noteChild(result);"));

version (HooksThreads)
    int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* routine, void* argument)
    {
        return noteStartedThread(thread, original!__wrap_pthread_create(thread, attributes, routine, argument));
    }

private:

int dirfd(void* folder);
int fileno_unlocked(FILE* file);

extern (D):

/// A hook that runs `afterwards`. Each of these functions takes at most six integers and pointers, which it passes on
/// as they are.
enum hook(string Result, string name, string afterwards) = Result ~ " __wrap_" ~ name ~ "
    (size_t a, size_t b, size_t c, size_t d, size_t e, size_t f)
    {
        " ~ prologue ~ "
        auto result = original!__wrap_" ~ name ~ "(a, b, c, d, e, f);
        " ~ afterwards ~ "
        return result;
    }";

void notePair(size_t ends)
{
    foreach (end; (cast(int*) ends)[0 .. 2]) noteDescriptor(end);
}
