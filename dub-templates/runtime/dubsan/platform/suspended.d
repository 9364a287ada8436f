/// Unwinds a stack that druntime's `fiber_switchContext` has left.
module dubsan.platform.suspended;

import core.sys.posix.ucontext : REG_RBP, REG_RIP, REG_RSP, ucontext_t;
import dubsan.platform.eh_frame : readRule;
import dubsan.platform.memory : isMapped;

/// Visits the return addresses in `stack`, which runs from the saved stack pointer to the stack's far end. Follows
/// no frame out of it, since the fiber may be resumed meanwhile.
void eachSuspendedCall(const size_t[] stack, size_t most, scope void delegate(const void*) nothrow @nogc visit) nothrow @nogc
{
    if (stack.length <= savedRegisters) return;
    const(size_t)* top = stack.ptr + savedRegisters + 1, base = cast(size_t*) stack[savedRegisters - 1];
    size_t address = top[-1];
    if (auto context = swappedContext(stack))
    {
        top = cast(size_t*) context.uc_mcontext.gregs[REG_RSP];
        base = cast(size_t*) context.uc_mcontext.gregs[REG_RBP];
        address = context.uc_mcontext.gregs[REG_RIP];
    }
    for (; most && address; most--)
    {
        visit(cast(void*) address);
        const rule = readRule(address);
        const caller = (rule.fromBase ? base : top) + rule.words;
        if (!rule.words || caller <= top || caller > stack.ptr + stack.length || caller + rule.savedBase < top) return;
        if (rule.savedBase) base = cast(size_t*) caller[rule.savedBase];
        top = caller;
        address = top[-1];
    }
}

private:

/// The switch pushes RBP, RBX and R12 to R15 onto its return address.
enum savedRegisters = 6;

/// A GDC that is built for shadow stacks switches with `swapcontext`, and saves the address of a pointer to the context.
const(ucontext_t)* swappedContext(const size_t[] stack) nothrow @nogc
{
    version (GNU)
    {
        const context = cast(ucontext_t*) stack[0];
        if (isMapped(context) && isMapped(context + 1) && cast(size_t) stack.ptr - context.uc_mcontext.gregs[REG_RSP] < 256)
            return context;
    }
    return null;
}
