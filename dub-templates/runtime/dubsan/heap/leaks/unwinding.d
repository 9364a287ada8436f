/**
 * Notes the blocks that a caught `Error` took the owner from. D need not run destructors and `scope (exit)` while
 * one unwinds, and compilers leave them out around `nothrow` code, so `assertThrown!AssertError` loses memory
 * that no change to the code under test could free.
 */
module dubsan.heap.leaks.unwinding;

import core.thread.threadbase : thread_stackBottom, ThreadBase;
import dubsan.common.hook;
import dubsan.heap.leaks.ledger;
import dubsan.heap.support.mapped : wordsIn;
import dubsan.heap.tool;
import dubsan.heap.traces.walk : framePointer, Trace;

static if (hasFakeStacks) import dubsan.heap.stacks.fake : __asan_get_current_fake_stack, fakeFrameAt;

void watchUnwinding() nothrow @nogc { redirect!(dubsan.heap.leaks.unwinding); }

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
    if (holderCount && cast(Error) cast(Object) caught) markAbandoned(framePointer());
    holderCount = 0;
    return caught;
}

private nothrow @nogc:

/// A place on the stack that referred to a block at the time of the throw.
struct Holder
{
    const(void)* place;
    size_t inverted; /// the block's address, to be no reference
}

Holder[64] holders;
size_t holderCount;

void noteHolders(const void* top)
{
    enum deepest = 64 * 1024;
    holderCount = 0;
    if (!watchedCount || !ThreadBase.getThis()) return;
    const size_t depth = thread_stackBottom() - top;
    if (depth > 1 << 30) return; // a stack that druntime does not know
    ledgerLock.take();
    mute();
    foreach (ref word; wordsIn(top[0 .. depth < deepest ? depth : deepest]))
    {
        noteHolder(&word, word);
        static if (hasFakeStacks)
            foreach (local; wordsIn(fakeFrameAt(__asan_get_current_fake_stack(), word))) noteHolder(&word, local);
    }
    unmute();
    ledgerLock.release();
}

void noteHolder(const void* place, size_t word)
{
    static if (seesDruntime) expose((&word)[0 .. 1]);
    if (holderCount == holders.length || !ledger.find(cast(void*) word)) return;
    foreach (ref known; holders[0 .. holderCount])
        if (known.inverted == ~word) return;
    holders[holderCount++] = Holder(place, ~word);
}

/// `top` is where the catching function's frame begins, and holds the address at which it ends.
pragma(inline, false) void markAbandoned(const void* top)
{
    Trace trace = void;
    trace.record();
    enum catchersCaller = 3; // after this one, `enterCatch` and the catching function
    const call = trace[].length > catchersCaller ? trace[][catchersCaller] : 0;
    ledgerLock.take();
    foreach (ref holder; holders[0 .. holderCount])
    {
        auto entry = ledger.find(cast(void*) ~holder.inverted);
        if (!entry || holder.place >= *cast(void**) top) continue;
        entry.heldByUnwound = true;
        if (holder.place < top)
            foreach (frame; births[entry.birth]) entry.madeByUnwound |= frame == call;
    }
    ledgerLock.release();
}
