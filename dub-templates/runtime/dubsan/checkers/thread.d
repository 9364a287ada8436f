/// ThreadSanitizer's view of a D program.
module dubsan.checkers.thread;

public import dubsan.checkers.none : checkLeaks;
public import dubsan.tools.summaries : reportCount = summaryCount;

version (D_BetterC) public import dubsan.checkers.none : afterFork, beginTest, start, verify;
else:

import dubsan.platform.hook : redirect;
import dubsan.platform.stack_sizes : enlargeMainStack, enlargeThreadStacks;
static import dubsan.races.hooks;
static import dubsan.races.tsan.atomics, dubsan.races.tsan.callers, dubsan.races.tsan.children,
    dubsan.races.tsan.containers, dubsan.races.tsan.fibers, dubsan.races.tsan.finalizers, dubsan.races.tsan.nesting,
    dubsan.races.tsan.one_way, dubsan.races.tsan.world;

alias beginTest = dubsan.races.hooks.beginTest;
alias afterFork = dubsan.races.tsan.children.noteSingleThreaded;

void verify(scope void delegate(const(char)[]) nothrow @nogc unchecked)
{
    dubsan.races.hooks.verify(unchecked);
    if (!dubsan.races.tsan.world.signalsTakenOver)
        unchecked("threads that collect, which may hang: druntime stops threads in a way that we do not know");
    if (!dubsan.races.tsan.fibers.switchesAreSeen)
        unchecked("fibers, whose stacks may be wrong in reports: we cannot follow their switches");
}

void start() nothrow @nogc
{
    enlargeMainStack();
    enlargeThreadStacks();
    dubsan.races.tsan.world.prepare();
    dubsan.races.tsan.fibers.prepare();
    dubsan.races.tsan.callers.frameMutexLocks();
    with (dubsan.races.tsan) redirect!(children, finalizers, nesting, world);
    dubsan.races.hooks.install();
}
