/// ThreadSanitizer's view of a D program.
module dubsan.thread;

public import dubsan.common.summaries : reportCount = summaryCount;

version (D_BetterC) {}
else:

import dubsan.common.hook : redirect;
import dubsan.common.room : enlargeMainStack, enlargeThreadStacks;
static import dubsan.races.hooks;
static import dubsan.tsan.atomics, dubsan.tsan.containers;
static import dubsan.tsan.callers, dubsan.tsan.children, dubsan.tsan.fibers, dubsan.tsan.finalizers,
    dubsan.tsan.nesting, dubsan.tsan.world;

alias afterFork = dubsan.tsan.children.noteSingleThreaded;

void verify(scope void delegate(const(char)[]) nothrow @nogc unchecked)
{
    dubsan.races.hooks.verify(unchecked);
    if (!dubsan.tsan.world.signalsTakenOver)
        unchecked("threads that collect, which may hang: druntime stops threads in a way that we do not know");
    if (!dubsan.tsan.fibers.switchesAreSeen)
        unchecked("fibers, whose stacks may be wrong in reports: we cannot follow their switches");
}

pragma(crt_constructor) extern (C) void dubsan_thread_start() nothrow @nogc
{
    enlargeMainStack();
    enlargeThreadStacks();
    dubsan.tsan.world.prepare();
    dubsan.tsan.fibers.prepare();
    dubsan.tsan.callers.frameMutexLocks();
    redirect!(dubsan.tsan.children, dubsan.tsan.finalizers, dubsan.tsan.nesting, dubsan.tsan.world);
    dubsan.races.hooks.install();
}
