/**
 * Notes the blocks that a caught `Error` took the owner from. D need not run destructors and `scope (exit)` while
 * one unwinds, and compilers leave them out around `nothrow` code, so `assertThrown!AssertError` loses memory
 * that no change to the code under test could free.
 */
module dubsan.leaks.unwinding;

import core.thread.threadbase : thread_stackBottom, ThreadBase;
import dubsan.leaks.ledger;
import dubsan.platform.hook;
import dubsan.platform.unwinder : leave, Trace;
import dubsan.platform.cpu : callingFrame, framePointer, StackFrame;
import dubsan.platform.memory : lowestAddress;
import dubsan.support.buffer : wordsIn;
import dubsan.tools.memory;

static if (hasFakeStacks) import dubsan.gc.roots.fake_stacks : __asan_get_current_fake_stack, fakeFrameAt;

void watchUnwinding() nothrow @nogc { redirect!(dubsan.leaks.unwinding); }

/// Every compiler's druntime throws through this. By the time of the catch, the frames are overwritten.
extern (C) int __wrap__Unwind_RaiseException(void* exception)
{
    noteHolders(framePointer());
    return (cast(typeof(&__wrap__Unwind_RaiseException)) &original!__wrap__Unwind_RaiseException)(exception);
}

version (LDC) private enum beginCatch = "_d_eh_enter_catch";
else version (GNU) private enum beginCatch = "__gdc_begin_catch";
else private enum beginCatch = "__dmd_begin_catch";

/// The first thing that a `catch` block calls.
pragma(mangle, "__wrap_" ~ beginCatch) extern (C) void* enterCatch(void* exception) nothrow @nogc
{
    auto caught = original!enterCatch(exception);
    if (throwNumber && cast(Error) cast(Object) caught) markAbandoned(callingFrame());
    throwNumber = 0;
    return caught;
}

private nothrow @nogc:

/// This thread's throw, if any block had a holder then, and its stack.
size_t throwNumber;
Trace thrownFrom; /// ditto

void noteHolders(const void* top)
{
    enum deepest = 64 * 1024;
    __gshared size_t throws;
    throwNumber = 0;
    if (!watchedCount || !ThreadBase.getThis()) return;
    const size_t depth = thread_stackBottom() - top;
    if (depth > 1 << 30) return; // a stack that druntime does not know
    ledgerLock.take();
    const number = ++throws;
    static if (hasFakeStacks) void* fakeStack = __asan_get_current_fake_stack(), lastFrame;
    mute();
    foreach (ref word; wordsIn(top[0 .. depth < deepest ? depth : deepest]))
    {
        if (word < lowestAddress) continue;
        noteHolder(word, Holder(number, &word));
        static if (hasFakeStacks)
        {
            const frame = fakeFrameAt(fakeStack, word);
            if (!frame.ptr || frame.ptr is lastFrame) continue;
            lastFrame = cast(void*) frame.ptr;
            foreach (local; wordsIn(frame)) noteHolder(local, Holder(number, &word));
        }
    }
    unmute();
    ledgerLock.release();
    if (throwNumber) thrownFrom.record();
}

void noteHolder(size_t word, Holder holder)
{
    if (word % size_t.sizeof) return;
    static if (seesDruntime) expose((&word)[0 .. 1]);
    auto entry = ledger.find(cast(void*) word);
    if (!entry || entry.holder.throwNumber == holder.throwNumber) return;
    entry.holder = holder;
    throwNumber = holder.throwNumber;
}

/// `frame` is that of `enterCatch`.
pragma(inline, false) void markAbandoned(StackFrame frame)
{
    leave(frame);
    const void* catchersTop = frame.top;
    leave(frame);
    Trace here = void;
    here.record();
    const cutShort = callsCutShort(here[]);
    ledgerLock.take();
    ledger.each((void*, ref Allocation entry) {
        if (entry.holder.throwNumber != throwNumber) return;
        const isUnwound = entry.holder.place < catchersTop;
        entry.heldByUnwound |= entry.holder.place < cast(void*) frame.top;
        if (isUnwound)
            foreach (maker; births[entry.birth])
                foreach (call; cutShort) entry.madeByUnwound |= maker == call;
    });
    ledgerLock.release();
}

/// The calls that were under way at the throw, and are no longer on the stack at the catch.
const(size_t)[] callsCutShort(const size_t[] caughtAt)
{
    enum catchersCaller = 3; // after `markAbandoned`, `enterCatch` and the catching function
    foreach (depth, call; thrownFrom[])
        if (caughtAt.length > catchersCaller && call == caughtAt[catchersCaller]) return thrownFrom[][0 .. depth];
    return thrownFrom[];
}
