/// Unwinds a stack that druntime's `fiber_switchContext` has left.
module dubsan.platform.suspended;

import dubsan.platform.cpu : suspendedFrame;
import dubsan.platform.eh_frame : readRule;

/// Visits the return addresses in `stack`, which runs from the saved stack pointer to the stack's far end. Follows
/// no frame out of it, since the fiber may be resumed meanwhile.
void eachSuspendedCall(const size_t[] stack, size_t most, scope void delegate(const void*) nothrow @nogc visit) nothrow @nogc
{
    for (auto frame = suspendedFrame(stack); most && frame.returnAddress; most--)
    {
        visit(cast(void*) frame.returnAddress);
        if (!readRule(frame.returnAddress).leave(frame, stack.ptr + stack.length)) return;
    }
}
