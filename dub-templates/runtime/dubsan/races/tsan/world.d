/**
 * Lets the collector stop the world behind TSan's back.
 *
 * TSan holds a signal back until its thread next calls into it, which a thread that spins on the collector's lock
 * never does, and so the collector waits for ever. Here the signals go straight to druntime. Since one may then
 * strike inside TSan, neither the stopped threads nor the collector enter it until the world goes on. That also
 * keeps a collection from ordering any two threads.
 */
module dubsan.races.tsan.world;

import core.stdc.errno : errno;
import core.sys.posix.dlfcn : dlopen, dlsym, RTLD_LAZY, RTLD_NOLOAD;
import core.sys.posix.pthread : pthread_self, pthread_t;
import core.sys.posix.signal : sigaction_t;
import dubsan.platform.glibc : libcName;
import dubsan.platform.hook : original;
import dubsan.races.detector.tsan : release;

nothrow @nogc:

/// Call before druntime starts.
void prepare()
{
    mainThread = pthread_self();
    auto libc = dlopen(libcName, RTLD_LAZY | RTLD_NOLOAD);
    static foreach (name; ["sigaction", "pthread_kill", "sem_post", "sigfillset", "sigsuspend",
            "pthread_setcancelstate"])
        *cast(void**) &inLibc!(mixin("__wrap_", name)) = dlsym(libc, name);
}

bool signalsTakenOver()
{
    return suspendSignal && resumeSignal;
}

extern (C):

int __wrap_sigaction(int signal, const sigaction_t* action, sigaction_t* previous)
{
    const handler = action ? cast(void*) action.sa_handler : null;
    if (handler !is &thread_suspendHandler && handler !is &thread_resumeHandler)
        return original!__wrap_sigaction(signal, action, previous);
    sigaction_t direct = *cast(sigaction_t*) action;
    if (handler is &thread_suspendHandler)
    {
        suspendSignal = signal;
        direct.sa_handler = &dubsan_on_suspend;
    }
    else
        resumeSignal = signal;
    return inLibc!__wrap_sigaction(signal, &direct, previous);
}

/// Getting ready for a fork takes TSan's global locks, so that no thread stops while it holds one, and turns this
/// thread's interceptors off.
int __wrap_pthread_kill(pthread_t thread, int signal)
{
    if (signal == 0 || (signal != suspendSignal && signal != resumeSignal))
        return original!__wrap_pthread_kill(thread, signal);
    if (signal == suspendSignal && stoppedThreads++ == 0)
        __sanitizer_syscall_pre_impl_fork();
    const error = inLibc!__wrap_pthread_kill(thread, signal);
    enum asParent = 1;
    if ((signal == resumeSignal || error) && stoppedThreads && --stoppedThreads == 0)
    {
        __sanitizer_syscall_post_impl_fork(asParent);
        // LLVM's TSan gives a thread a new internal id after a fork, and writes that id to the thread's trace only
        // at its next release. Without one, it could not restore this thread's stacks, and would drop its races.
        release(&stoppedThreads);
    }
    return error;
}

// What druntime's handler calls.
int __wrap_sem_post(void* semaphore) { return unlessStopped!__wrap_sem_post(semaphore); }
int __wrap_sigfillset(void* set) { return unlessStopped!__wrap_sigfillset(set); }
int __wrap_sigsuspend(void* mask) { return unlessStopped!__wrap_sigsuspend(mask); }
int __wrap_pthread_setcancelstate(int state, int* old)
{
    return unlessStopped!__wrap_pthread_setcancelstate(state, old);
}

/// GDC 12's druntime detaches the main thread at exit, which TSan dies of.
int __wrap_pthread_detach(pthread_t thread)
{
    return thread == mainThread ? 0 : original!__wrap_pthread_detach(thread);
}

private:

void thread_suspendHandler(int);
void thread_resumeHandler(int);
void __sanitizer_syscall_pre_impl_fork();
void __sanitizer_syscall_post_impl_fork(long result);

void dubsan_on_suspend(int signal)
{
    const saved = errno;
    stopped = true;
    thread_suspendHandler(signal);
    stopped = false;
    errno = saved;
}

extern (D):

__gshared pthread_t mainThread;
__gshared int suspendSignal, resumeSignal;
__gshared uint stoppedThreads; // guarded by druntime's thread list lock
bool stopped;

/// The function behind TSan's interceptor.
template inLibc(alias wrapper)
{
    __gshared typeof(&wrapper) inLibc;
}

int unlessStopped(alias wrapper, Args...)(Args args)
{
    return stopped ? inLibc!wrapper(args) : original!wrapper(args);
}
