/// The registers of arm64, and where calls, signals and fibers leave them.
module dubsan.platform.aarch64.registers;

version (AArch64):

import core.sys.posix.ucontext : mcontext_t, ucontext_t;
import dubsan.platform.calls;

nothrow @nogc:

/// Where AddressSanitizer's shadow memory starts, whatever the size of the address space.
enum size_t asanShadowStart = 1UL << 36;

/// The numbers of three registers in `.eh_frame`.
enum dwarfFramePointer = 29, dwarfStackPointer = 31, dwarfReturnAddress = 30;

/// How many bytes below the stack pointer a signal leaves alone.
enum stackRedZone = 0;

/// Keeps the loads and stores before it ahead of the stores after it, and the loads ahead of later loads too.
void orderAccesses()
{
    asm nothrow @nogc { "dmb ish" : : : "memory"; }
}

/// X30 in a list of clobbers. Each compiler knows it by only one of its names.
version (LDC) package enum linkRegister = `"lr"`;
else package enum linkRegister = `"x30"`;

/// The address in a return address that was saved on the stack. Pointer authentication signs it in its upper bits.
size_t withoutSignature(size_t returnAddress)
{
    // This is XPACLRI, which a processor without that feature ignores.
    size_t address;
    mixin(`asm nothrow @nogc { "mov x30, %1; hint #7; mov %0, x30" : "=r" (address) : "r" (returnAddress) : `, linkRegister, `; }`);
    return address;
}

/// The frame of the function that calls this one.
pragma(inline, false) StackFrame callingFrame()
{
    version (LDC)
    {
        import ldc.intrinsics : llvm_frameaddress;

        // LLVM saves other registers above this pair, but a function that calls nothing needs none.
        auto own = cast(size_t*) llvm_frameaddress(0), top = own + 2;
        return StackFrame(own[1] & addressBits, top, cast(size_t*) own[0]);
    }
    else
    {
        import gcc.builtins : __builtin_dwarf_cfa, __builtin_frame_address, __builtin_return_address;

        return StackFrame(cast(size_t) __builtin_return_address(0), cast(size_t*) __builtin_dwarf_cfa(),
            *cast(size_t**) __builtin_frame_address(0));
    }
}

/// The registers of a thread that a signal has stopped.
struct Registers
{
    private mcontext_t* saved;

nothrow @nogc:
    /// `context` is the handler's third argument.
    this(void* context) { saved = &(cast(ucontext_t*) context).uc_mcontext; }

    ref size_t programCounter() { return saved.pc; }

    StackFrame frame() { return StackFrame(saved.pc, cast(size_t*) saved.sp, cast(size_t*) saved.regs[29]); }

    /// Those that a call leaves as they were.
    ref size_t[11] preserved() { return *cast(size_t[11]*) &saved.regs[19]; }

    /// The first or second word of a call's result.
    size_t result(uint word) { return saved.regs[word]; }

    /// Where the latest call has returned to, if it has only just done so.
    size_t latestReturn() { return withoutSignature(saved.regs[30]); }
}

static assert(ucontext_t.uc_mcontext.offsetof == 176, "druntime's `ucontext_t` differs from the kernel's");

/// The frame that called druntime's `fiber_switchContext`, or one with no address. `stack` starts at the stack pointer
/// that it saved.
StackFrame suspendedFrame(const size_t[] stack)
{
    enum pushed = 11; // X29 down to X19. The return address lies below them, where the collector does not look.
    if (stack.length < pushed) return StackFrame.init;
    return StackFrame(withoutSignature(stack.ptr[-1]), cast(size_t*) stack.ptr + pushed, cast(size_t*) stack[0]);
}

// A `real` is computed by library calls here, which Valgrind runs as they are. So no test needs an excuse.
void forgetRealUse() {}
bool hasUsedReal() { return false; }
