/// Calls tests, and sends stacks to the command.
module dubsan.runner.code;

import dubsan.platform.glibc : backtrace;
import dubsan.platform.objects : locationOf;
import dubsan.runner.channel;

/// A unittest, or the lambda in which unit-threaded wraps one.
alias Test = void function(void* context);

void invoke(Test test)
{
    // The lambda reads no variable, but may walk the chain of enclosing frames. Here every link leads back.
    void*[8] frames;
    frames[] = frames.ptr;
    test(frames.ptr);
}

nothrow @nogc:

void sendFrame(const void* address)
{
    const place = locationOf(address);
    if (place.offset) send("frame", place.path, place.offset);
}

/// Sends the calling thread's stack. In a signal handler, `interrupted` is where the signal struck.
void sendStack(const void* interrupted = null) { eachFrame(interrupted, (frame) { sendFrame(frame); }); }

/// Visits an address in each of the calling thread's calls, innermost first.
void eachFrame(const void* interrupted, scope void delegate(const void*) nothrow @nogc visit)
{
    void*[64] buffer = void;
    auto frames = buffer[0 .. backtrace(buffer.ptr, buffer.length)];
    if (interrupted) visit(interrupted);
    foreach (i, frame; frames)
        if (frame is interrupted)
        {
            frames = frames[i + 1 .. $];
            break;
        }
    foreach (frame; frames) visit(frame - 1); // a return address may lie on the line after its call
}

/// The first `backtrace` loads a library, which is no job for a signal handler.
void prepareUnwinder()
{
    void* frame;
    backtrace(&frame, 1);
}
