/// Unwinds a stack that druntime's `fiber_switchContext` has left.
module dubsan.platform.suspended;

import dubsan.platform.eh_frame : readRule;

/// Visits the return addresses in `stack`, which runs from the saved stack pointer to the stack's far end. Reads
/// nothing outside it, since the fiber may be resumed meanwhile.
void eachSuspendedCall(const size_t[] stack, size_t most, scope void delegate(const void*) nothrow @nogc visit) nothrow @nogc
{
    // The switch has pushed RBP, RBX and R12 to R15 onto its return address.
    enum savedRegisters = 6;
    if (stack.length <= savedRegisters) return;
    const(size_t)* top = stack.ptr + savedRegisters + 1, base = cast(size_t*) stack[savedRegisters - 1];
    for (; most && top[-1]; most--)
    {
        visit(cast(void*) top[-1]);
        const rule = readRule(top[-1]);
        const caller = (rule.fromBase ? base : top) + rule.words;
        if (!rule.words || caller <= top || caller > stack.ptr + stack.length || caller + rule.savedBase < top) return;
        if (rule.savedBase) base = cast(size_t*) caller[rule.savedBase];
        top = caller;
    }
}
