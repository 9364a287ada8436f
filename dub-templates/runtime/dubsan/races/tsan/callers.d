/**
 * Keeps the user's line in a report that comes from inside druntime.
 *
 * TSan learns of a call only from the instrumented function that is called. When that is precompiled, and goes on
 * to `memcpy` or to a mutex, the stack lacks the very frame that made the call. These wrappers supply it.
 */
module dubsan.races.tsan.callers;

import core.sync.mutex : Mutex;
import core.thread : Thread;
import dubsan.platform.hook : overwrite;
import dubsan.races.detector.tsan : popFrame, pushFrame;

public import core.attribute : weak;
public import dubsan.platform.cpu : RegisterPair, WordFunction;
public import dubsan.races.detector.tsan : returnAddress;

static foreach (name; ["_d_monitorenter", "_d_criticalenter", "_d_criticalenter2", "_d_arraycatT", "_d_arraycatnTX",
        "rt_finalize", "rt_finalize2"])
    mixin(wrapper(name, "Call.run"));
mixin(wrapper(Thread.start.mangleof, "Call.run", false));
version (LDC) mixin(wrapper("_d_array_slice_copy", "Call.run", false));
else mixin(wrapper("_d_arraycopy", "Call.run", false));

/// `Mutex.lock` is virtual, so no wrapper sees its calls.
void frameMutexLocks() nothrow @nogc
{
    static foreach (lock; __traits(getOverloads, Mutex, "lock"))
        frameMethod!(__traits(getVirtualIndex, lock));
}

struct Call
{
    WordFunction callee;
    void*[6] arguments;

    static RegisterPair run(Call call)
    {
        return call.callee(call.arguments[0], call.arguments[1], call.arguments[2], call.arguments[3],
            call.arguments[4], call.arguments[5]);
    }
}

/// Calls `observer`, which must run the call, inside the frame of `caller`.
RegisterPair framed(alias observer)(void* caller, Call call)
{
    pushFrame(caller);
    scope (exit) popFrame();
    return observer(call);
}

/// Source that wraps C function `name`. An `optional` one is declared weak, since a druntime that lacks it never
/// calls it. A weak reference takes nothing from an archive, so its module must be one that every program links.
string wrapper(string name, string observer, bool optional = true) pure
{
    version (LDC) enum weakly = "pragma(LDC_extern_weak)";
    else enum weakly = "@weak";
    return (optional ? weakly : "") ~ ` extern (C) RegisterPair __real_` ~ name ~ `(void*, void*, void*, void*, void*, void*);
        extern (C) RegisterPair __wrap_` ~ name ~ `(void* a, void* b, void* c, void* d, void* e, void* f)
        {
            return framed!(` ~ observer ~ `)(returnAddress(0), Call(&__real_` ~ name ~ `, [a, b, c, d, e, f]));
        }`;
}

private void frameMethod(size_t index)() nothrow @nogc
{
    __gshared WordFunction method;
    static void framedMethod(void* mutex)
    {
        framed!(Call.run)(returnAddress(0), Call(method, [mutex, null, null, null, null, null]));
    }

    auto slot = &typeid(Mutex).vtbl[index];
    method = cast(WordFunction)*slot;
    overwrite(slot, &framedMethod);
}
