/// Tells the tool about fiber stacks, which it would otherwise take for wild moves of the stack pointer.
module dubsan.gc.roots.fibers;

import dubsan.druntime.fibers;
import dubsan.gc.roots.lock;
import dubsan.gc.roots.mappings : forgetMapping;
import dubsan.platform.hook;
import dubsan.support.buffer : Buffer;
import dubsan.support.table;
import dubsan.tools.memory;

nothrow @nogc:

/// Whether any fiber has come through our hook.
__gshared bool fiberSeen;

void watchFibers()
{
    interceptFibers(&enter);
    redirectEverywhere!(dubsan.gc.roots.fibers);
}

/// This may be a fiber's stack, perhaps with its frames still on it.
extern (C) int __wrap_munmap(void* start, size_t size)
{
    if (!worldIsStopped) // or it is the collector's own, whose marking threads cannot wait for the lock
    {
        rootsLock.take();
        dismiss(start[0 .. size]);
        forgetMapping(start, size);
        rootsLock.release();
    }
    return original!__wrap_munmap(start, size);
}

static if (hasFakeStacks)
{
    import core.thread.fiber : Fiber;
    import dubsan.gc.roots.threads : noteThread;
    import dubsan.gc.roots.fake_stacks;
    import dubsan.tools.asan_stacks : enlarged;

    // A druntime built for sanitizers announces its switches too, and ASan dies on hearing of one twice.
    extern (C) void __wrap___sanitizer_start_switch_fiber(void** fakeStack, const void* start, size_t size)
    {
        if (!Fiber.getThis()) startSwitch(fakeStack, start, size);
    }

    extern (C) void __wrap___sanitizer_finish_switch_fiber(void* fakeStack, const(void)** start, size_t* size)
    {
        if (!Fiber.getThis()) finishSwitch(fakeStack, start, size);
    }

    /// LSan scans the fake frames that an exception has unwound, in which a lost block may still be named.
    void withoutFakeStack(scope void delegate() nothrow @nogc action)
    {
        const here = moveTo(Context.init);
        moveTo(Context(here.stack));
        action();
        moveTo(here);
    }

private:
    alias startSwitch = original!__wrap___sanitizer_start_switch_fiber;
    alias finishSwitch = original!__wrap___sanitizer_finish_switch_fiber;

    /// Fake stacks of fibers that have ended. Making one is slow, and keeping it keeps its frames poisoned.
    __gshared Buffer!(void*) idle;

    /// ASan only notes what it is told, so both halves of each switch can be announced from the caller's side.
    void enter(ref FiberSwitch transfer)
    {
        noteThread();
        rootsLock.take();
        fiberSeen = true;
        if (!fakeStacks.find(bottomOf(transfer.stack))) transfer.widen(enlarged(transfer.stack.length));
        const stack = transfer.stack;
        auto fake = fakeStacks.add(bottomOf(stack), null);
        if (!*fake && idle.length) *fake = idle.pop();
        const caller = moveTo(Context(stack, *fake));
        *fake = __asan_get_current_fake_stack();
        rootsLock.release();

        transfer.run();
        auto used = moveTo(caller).fakeStack;
        if (!transfer.ended || !used) return;
        rootsLock.take();
        *fakeStacks.find(bottomOf(stack)) = null;
        idle.push(used);
        rootsLock.release();
    }

    void dismiss(const void[] stack)
    {
        auto fake = fakeStacks.find(bottomOf(stack));
        if (!fake) return;
        if (*fake) // abandoned halfway
        {
            const here = moveTo(Context(stack, *fake));
            startSwitch(null, here.stack.ptr, here.stack.length); // with nowhere to save it, ASan destroys it
            finishSwitch(cast(void*) here.fakeStack, null, null);
        }
        fakeStacks.remove(bottomOf(stack));
        static if (seesAccesses) clearStack(stack);
    }

    struct Context
    {
        const(void)[] stack;
        void* fakeStack;
    }

    /// Returns the context that ASan was in.
    Context moveTo(const Context next)
    {
        void* fakeStack;
        const(void)* start;
        size_t size;
        startSwitch(&fakeStack, next.stack.ptr, next.stack.length);
        finishSwitch(cast(void*) next.fakeStack, &start, &size);
        return Context(start[0 .. size], fakeStack);
    }
}
else
{
    import dubsan.platform.cpu : valgrindHeadroom;
    import dubsan.platform.valgrind;

private:
    /// Valgrind's number for each stack, by its bottom.
    __gshared Table!size_t numbers;

    void enter(ref FiberSwitch transfer)
    {
        enum roomForBreakpoints = 32 << 10; // their signal handler runs on this stack
        rootsLock.take();
        fiberSeen = true;
        if (!numbers.find(bottomOf(transfer.stack))) transfer.widen(transfer.stack.length + roomForBreakpoints, valgrindHeadroom);
        const stack = transfer.stack;
        if (!numbers.find(bottomOf(stack)))
            numbers.add(bottomOf(stack), request(Core.stackRegister, stack.ptr, bottomOf(stack) - 1));
        rootsLock.release();
        transfer.run();
    }

    void dismiss(const void[] stack)
    {
        if (auto number = numbers.find(bottomOf(stack))) request(Core.stackDeregister, *number);
        numbers.remove(bottomOf(stack));
    }
}

private const(void)* bottomOf(const void[] stack) { return stack.ptr + stack.length; }
