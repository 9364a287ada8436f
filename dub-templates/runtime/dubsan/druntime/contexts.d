/// The stacks that druntime knows and that no thread is running on. They are read without its lock, which a hung
/// thread may hold, so each walk is bounded.
module dubsan.druntime.contexts;

import core.thread.context : StackContext;
import core.thread.threadbase : ThreadBase;

alias StackVisitor = void delegate(const size_t[] stack) nothrow @nogc;

nothrow @nogc:

/// Visits the stacks that the calling thread has left to run a fiber, innermost first.
void eachOuterStack(scope StackVisitor visit)
{
    auto self = ThreadBase.getThis;
    size_t count;
    for (auto context = self ? currentOf(self).within : null; context && count++ < deepest; context = context.within)
        visit(stackOf(context));
}

/// Visits the stack of each fiber that has yielded, has ended or has yet to start.
void eachSuspendedStack(scope StackVisitor visit)
{
    size_t count;
    for (auto context = __traits(getMember, ThreadBase, "sm_cbeg"); context && count++ < most; context = context.next)
        if (!isInUse(context)) visit(stackOf(context));
}

private:

enum deepest = 64, most = 20_000;

StackContext* currentOf(ThreadBase thread) { return __traits(getMember, thread, "m_curr"); }

const(size_t)[] stackOf(const StackContext* context)
{
    const top = cast(size_t*) context.tstack, end = cast(size_t*) context.bstack;
    return top && top < end ? top[0 .. end - top] : null;
}

bool isInUse(const StackContext* wanted)
{
    size_t count;
    for (auto thread = __traits(getMember, ThreadBase, "sm_tbeg"); thread && count++ < most;
            thread = __traits(getMember, thread, "next"))
    {
        size_t depth;
        for (auto context = currentOf(thread); context && depth++ < deepest; context = context.within)
            if (context is wanted) return true;
    }
    return false;
}
