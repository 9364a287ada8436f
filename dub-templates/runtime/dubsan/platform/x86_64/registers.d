/// The registers of x86-64, and where calls, signals and fibers leave them.
module dubsan.platform.x86_64.registers;

version (X86_64):

import core.sys.posix.ucontext;
import dubsan.platform.calls;
import dubsan.platform.memory : isMapped;

nothrow @nogc:

/// Where AddressSanitizer's shadow memory starts.
enum size_t asanShadowStart = 0x7fff_8000;

/// The numbers of three registers in `.eh_frame`.
enum dwarfFramePointer = 6, dwarfStackPointer = 7, dwarfReturnAddress = 16;

/// How many bytes below the stack pointer a signal leaves alone.
enum stackRedZone = 128;

/// Keeps the loads and stores before it ahead of the stores after it, and the loads ahead of later loads too.
/// This processor always does.
void orderAccesses() {}

/// The address in a return address that was saved on the stack.
size_t withoutSignature(size_t returnAddress) { return returnAddress; }

/// The frame of the function that calls this one.
pragma(inline, false) StackFrame callingFrame()
{
    auto own = framePointer();
    return StackFrame(own[1], own + 2, cast(size_t*) own[0]);
}

/// The registers of a thread that a signal has stopped.
struct Registers
{
    private mcontext_t* saved;

nothrow @nogc:
    /// `context` is the handler's third argument.
    this(void* context) { saved = &(cast(ucontext_t*) context).uc_mcontext; }

    ref size_t programCounter() { return at(REG_RIP); }

    StackFrame frame() { return StackFrame(at(REG_RIP), cast(size_t*) at(REG_RSP), cast(size_t*) at(REG_RBP)); }

    /// Those that a call leaves as they were.
    size_t[6] preserved() { return [at(REG_RBX), at(REG_RBP), at(REG_R12), at(REG_R13), at(REG_R14), at(REG_R15)]; }

    /// The first or second word of a call's result.
    size_t result(uint word) { return at(word ? REG_RDX : REG_RAX); }

    /// Where the latest call has returned to, if it has only just done so.
    size_t latestReturn() { return frame.top[-1]; }

    private ref size_t at(int register) { return *cast(size_t*) &saved.gregs[register]; }
}

/// The frame that called druntime's `fiber_switchContext`, or one with no address. `stack` starts at the stack pointer
/// that it saved.
StackFrame suspendedFrame(const size_t[] stack)
{
    enum pushed = 6; // RBP, RBX and R12 to R15, onto the return address
    if (stack.length <= pushed) return StackFrame.init;
    // A GDC that is built for shadow stacks switches with `swapcontext`, and saves the address of a pointer to the context.
    version (GNU)
    {
        auto context = cast(ucontext_t*) stack[0];
        if (isMapped(context) && isMapped(context + 1) && cast(size_t) stack.ptr - context.uc_mcontext.gregs[REG_RSP] < 256)
            return Registers(context).frame;
    }
    return StackFrame(stack[pushed], cast(size_t*) stack.ptr + pushed + 1, cast(size_t*) stack[pushed - 1]);
}
