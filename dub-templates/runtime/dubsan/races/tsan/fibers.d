/**
 * Takes a fiber's calls off TSan's call stack while it is suspended. Otherwise they show up in the reports of its
 * caller, and a fiber that returns on another thread runs off the start of that thread's stack.
 *
 * A fiber's accesses stay those of the thread that runs it. TSan's own fibers cost as much as threads, and
 * older runtimes allow only some 8,000.
 */
module dubsan.races.tsan.fibers;

import core.stdc.stdlib : alloca;
import core.thread : Fiber;
import dubsan.druntime.fibers : FiberSwitch, interceptFibers;
import dubsan.druntime.internals : threadListLock;
import dubsan.platform.memory : mapUnseen;
import dubsan.races.detector.tsan : popFrame, pushFrame;
import dubsan.races.detector.tsan_stack : findCallStack, Frame, omitted, top;

/// Call from a C constructor.
void prepare() nothrow @nogc
{
    if (findCallStack())
        interceptFibers(&enter, &leave);
}

bool switchesAreSeen()
{
    new Fiber({}).call();
    return switched;
}

private nothrow @nogc:

__gshared bool switched;

/// Where the running fiber's frames start.
Frame* base;

void enter(ref FiberSwitch transfer)
{
    if (!transfer.seen)
        makeRoom(transfer);
    auto outer = base;
    const omittedOutside = omitted;
    base = top;
    omitted = 0;
    transfer.run();
    base = outer;
    omitted = omittedOutside;
    switched = true;
}

void leave(ref FiberSwitch exit)
{
    const depth = top - base, omittedInside = omitted;
    omitted = 0;
    auto frames = (cast(Frame*) alloca(depth * Frame.sizeof))[0 .. depth];
    foreach_reverse (i, ref frame; frames)
    {
        frame = base[i];
        popFrame();
    }
    exit.run();
    foreach (frame; frames) // perhaps on another thread, so no thread-local variable may be used
        pushFrame(frame);
    omit(omittedInside);
}

/// Not inlined, so that it finds the variable of the thread that runs it now.
pragma(inline, false) void omit(size_t calls)
{
    omitted += calls;
}

/// Instrumented frames are larger, and TSan writes its reports on the stack that raced.
void makeRoom(ref FiberSwitch transfer)
{
    // `munmap` makes TSan forget whole pages only, so the odd bytes that mark the stack hold no variable.
    enum growth = 4, reportRoom = 128 * 1024, mark = 16;
    auto threadList = threadListLock;
    threadList.lock_nothrow(); // no collection may find the stack half moved
    // For so large a mapping, TSan's `mmap` would split those of its shadow, and a process may have only some 65,000.
    transfer.widen!mapUnseen(transfer.stack.length * growth + reportRoom + mark);
    transfer.markSeen(); // if there was no room: a fiber that has run cannot move
    threadList.unlock_nothrow();
}
