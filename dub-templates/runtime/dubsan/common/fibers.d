/// Lets a checker act around each stretch that a fiber runs, and gives fibers room for instrumented frames.
module dubsan.common.fibers;

import core.sys.posix.sys.mman;
import core.thread.fiber : Fiber;
import dubsan.common.hook;

nothrow @nogc:

/// One call of `Fiber.call`, about to switch stacks.
struct Entrance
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
    void widen(alias map = mmap)(size_t size)
    {
        enum guard = 4096, noReserve = 0x4000;
        auto old = stack;
        auto wide = map(null, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | noReserve, -1, 0);
        if (wide is MAP_FAILED) return;
        mprotect(wide, guard, PROT_NONE);
        auto context = field!"m_ctxt"(fiber);
        field!"m_pmem"(fiber) = wide;
        field!"m_size"(fiber) = size;
        context.tstack = context.bstack = wide + size;
        (&__traits(getMember, fiber, "initStack"))();
        to = context.tstack;
        munmap(old.ptr, old.length);
    }

    /// Whether this stack is marked, by a size that is no multiple of a page as druntime's are.
    bool seen() { return stack.length % 4096 != 0; }

    /// ditto
    void markSeen() { if (!seen) field!"m_size"(fiber) -= 16; }
}

alias Handler = void function(ref Entrance) nothrow @nogc;

/// Call from a C constructor. Each handler must call `run`, once. For `onYield`, that switches back to the caller.
void interceptFibers(Handler onEntrance, Handler onYield = null)
{
    entering = onEntrance;
    leaving = onYield;
    redirect!(dubsan.common.fibers);
    version (LDC) patchSwitch();
}

extern (C) void __wrap_fiber_switchContext(void** from, void* to)
{
    auto entrance = Entrance(Fiber.getThis(), from, to);
    const yielding = !entrance.fiber || from is &field!"m_ctxt"(entrance.fiber).tstack;
    if (auto handler = yielding ? leaving : entering) handler(entrance);
    else entrance.run();
}

private:

alias Switch = extern (C) void function(void**, void*) nothrow @nogc;

__gshared Handler entering, leaving;
__gshared Switch switchStacks = &original!__wrap_fiber_switchContext;

ref field(string name)(Fiber fiber) { return __traits(getMember, fiber, name); }

/// LDC's druntime may keep the switch in its caller's object file, out of the linker's reach. It is a few pushes
/// and pops that run anywhere, so a copy does the work and the original becomes a jump to the wrapper.
void patchSwitch()()
{
    enum size_t page = 4096, length = 64;
    auto code = cast(ubyte*) switchStacks;
    auto copy = cast(ubyte*) mmap(null, page, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
    auto first = cast(void*)(cast(size_t) code & ~(page - 1));
    const span = code + length - cast(ubyte*) first;
    const startsWithPush = (code[0] & 0xf8) == 0x50;
    if (!startsWithPush || copy is MAP_FAILED || mprotect(first, span, PROT_READ | PROT_WRITE | PROT_EXEC)) return;
    copy[0 .. length] = code[0 .. length];
    switchStacks = cast(Switch) copy;
    *cast(ushort*) code = 0xb848; // mov RAX, wrapper
    *cast(Switch*)(code + 2) = &__wrap_fiber_switchContext;
    *cast(ushort*)(code + 10) = 0xe0ff; // jmp RAX
    mprotect(first, span, PROT_READ | PROT_EXEC);
}
