/// Says where each thread and each suspended fiber is, when a test is stuck, out of time or interrupted.
module dubsan.runner.whereabouts;

import core.sys.posix.signal : SIG_DFL, sigaction, sigaction_t, SIGALRM;
import core.sys.posix.unistd : getpid;
import dubsan.platform.objects : locationOf;
import dubsan.platform.scheduler : hasTimerRunning, threadId;
import dubsan.platform.valgrind : muteErrors, unmuteErrors;
import dubsan.runner.channel : send;
import dubsan.runner.code : eachFrame;

// The stacks of fibers rest on druntime's private layout, which may be why there are no hooks.
version (D_BetterC) {}
else version (DubSanWithoutHooks) {}
else version = SeesFibers;
version (D_BetterC) {}
else version (DubSan_none) version = SeesFibers;

nothrow @nogc:

/// Call from a signal handler. All threads answer at once, so each frame names its owner. The main thread also speaks
/// for the process.
void sendWhereabouts(const void* interrupted)
{
    muteErrors();
    const self = threadId;
    eachFrame(interrupted, (frame) { sendFrameOf("thread", self, frame); });
    version (SeesFibers)
    {
        eachOuterStack((stack) { sendSuspended("thread", self, stack); });
        size_t fibers;
        if (self == getpid()) eachSuspendedStack((stack) { sendSuspended("fiber", fibers++, stack); });
    }
    if (self == getpid() && (hasTimerRunning || handlesAlarms)) send("timer");
    send("located", self);
    unmuteErrors();
}

private:

/// A timer that has just run out may be about to be set again.
bool handlesAlarms()
{
    sigaction_t action;
    return !sigaction(SIGALRM, null, &action) && action.sa_handler !is SIG_DFL;
}

void sendFrameOf(string kind, size_t owner, const void* address)
{
    const place = locationOf(address);
    if (place.offset) send("frame-of", kind, owner, place.path, place.offset);
}

version (SeesFibers):

import dubsan.druntime.contexts;
import dubsan.platform.suspended : eachSuspendedCall;

void sendSuspended(string kind, size_t owner, const size_t[] stack)
{
    eachSuspendedCall(stack, 64, (returnAddress) { sendFrameOf(kind, owner, returnAddress - 1); });
}
