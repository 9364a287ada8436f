/// Lets a checker act around each stretch that a fiber runs, and gives fibers room for instrumented frames.
module dubsan.druntime.fibers;

import core.sys.posix.sys.mman;
import core.thread.fiber : Fiber;
import dubsan.platform.detour : relocateAndDivert;
import dubsan.platform.hook;
import dubsan.platform.memory : mapNoReserve, pageSize;

nothrow @nogc:

/// One call of `Fiber.call`, about to switch stacks.
struct FiberSwitch
{
    private Fiber fiber;
    private void** from;
    private void* to;

nothrow @nogc:
    /// The fiber's mapping, guard page included.
    void[] stack() { return field!"m_pmem"(fiber)[0 .. field!"m_size"(fiber)]; }

    /// Switches to the fiber, and returns when it yields or ends.
    void run() { switchStacks(from, to); }

    bool ended() { return fiber.state == Fiber.State.TERM; }

    /// Moves a fiber that has not run yet to a stack of `size` bytes. If there is no room, it keeps its own.
    /// Its first frame goes `headroom` bytes below the end. That must be 0 where druntime uses `swapcontext`.
    void widen(alias map = mmap)(size_t size, size_t headroom = 0)
    {
        auto old = stack;
        auto wide = map(null, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | mapNoReserve, -1, 0);
        if (wide is MAP_FAILED) return;
        mprotect(wide, pageSize, PROT_NONE); // the guard page
        auto context = field!"m_ctxt"(fiber);
        field!"m_pmem"(fiber) = wide;
        field!"m_size"(fiber) = size;
        context.tstack = context.bstack = wide + size - headroom;
        (&__traits(getMember, fiber, "initStack"))();
        to = context.tstack;
        munmap(old.ptr, old.length);
    }

    /// Whether `markSeen` was called for this fiber. A `Fiber` has no field to spare, so the flag is kept in the size of
    /// its stack: druntime's sizes are whole pages, and a marked one is not.
    bool seen() { return stack.length % pageSize != 0; }

    /// ditto
    void markSeen() { if (!seen) field!"m_size"(fiber) -= 16; }
}

alias SwitchHandler = void function(ref FiberSwitch) nothrow @nogc;

/// Call from a C constructor. Each handler must call `run`, once. For `onYield`, that switches back to the caller.
void interceptFibers(SwitchHandler onCall, SwitchHandler onYield = null)
{
    entering = onCall;
    leaving = onYield;
    redirect!(dubsan.druntime.fibers);
    version (LDC) patchSwitch();
}

extern (C) void __wrap_fiber_switchContext(void** from, void* to)
{
    auto transfer = FiberSwitch(Fiber.getThis(), from, to);
    const yielding = !transfer.fiber || from is &field!"m_ctxt"(transfer.fiber).tstack;
    if (auto handler = yielding ? leaving : entering) handler(transfer);
    else transfer.run();
}

private:

alias Switch = extern (C) void function(void**, void*) nothrow @nogc;

__gshared SwitchHandler entering, leaving;
__gshared Switch switchStacks = &original!__wrap_fiber_switchContext;

ref field(string name)(Fiber fiber) { return __traits(getMember, fiber, name); }

/// LDC's druntime may keep the switch in its caller's object file, out of the linker's reach, so its code is patched.
void patchSwitch()()
{
    if (auto copy = relocateAndDivert(switchStacks, &__wrap_fiber_switchContext)) switchStacks = cast(Switch) copy;
}
