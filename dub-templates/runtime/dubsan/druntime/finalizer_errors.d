/// Keeps the stack of an `InvalidMemoryOperationError`. druntime throws it without one, since a trace would allocate, so
/// nothing says which finalizer called the collector.
module dubsan.druntime.finalizer_errors;

import dubsan.platform.glibc : backtrace;
import dubsan.platform.hook;

/// Call from a C constructor.
void watchFinalizerErrors() nothrow @nogc { redirect!(dubsan.druntime.finalizer_errors); }

/// The stack of the latest such error on this thread, each address inside its call instruction. It is given only once.
const(void*)[] takeFinalizerErrorStack() nothrow @nogc
{
    scope (exit) depth = 0;
    return frames[0 .. depth];
}

/// Newer druntimes also pass a file and a line.
extern (C) void __wrap_onInvalidMemoryOperationError(void* unused, size_t fileLength, void* file, size_t line)
{
    depth = backtrace(frames.ptr, frames.length);
    foreach (ref frame; frames[0 .. depth]) frame--;
    alias Throwing = typeof(&__wrap_onInvalidMemoryOperationError);
    (cast(Throwing) &original!__wrap_onInvalidMemoryOperationError)(unused, fileLength, file, line);
}

private void*[32] frames;
private size_t depth;
