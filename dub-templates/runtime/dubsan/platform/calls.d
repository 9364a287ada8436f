/// What the calling conventions of both processors have in common.
module dubsan.platform.calls;

import core.volatile : volatileLoad;

/// The two registers in which a function returns its result.
struct RegisterPair { void* low, high; }

/// Passes six argument registers on, so it can call any function that takes up to six words and returns up to two.
alias WordFunction = extern (C) RegisterPair function(void*, void*, void*, void*, void*, void*);

/// A function that waits for a call to return.
struct StackFrame
{
    size_t returnAddress; /// where it will go on
    size_t* top; /// its stack pointer there
    size_t* base; /// its frame pointer, if it keeps one
}

/// The bits of a word that an address uses. Programs keep tags in the others.
enum size_t addressBits = (1UL << 48) - 1;

/// The calling function's frame pointer. It points to its caller's, which its return address follows.
pragma(inline, false) size_t* framePointer() nothrow @nogc
{
    version (LDC)
    {
        import ldc.intrinsics : llvm_frameaddress;

        return cast(size_t*) llvm_frameaddress(1);
    }
    else version (GNU)
    {
        import gcc.builtins : __builtin_frame_address;

        return *cast(size_t**) __builtin_frame_address(0);
    }
    else asm nothrow @nogc { naked; mov RAX, RBP; ret; }
}

/// The return address in the `frame` that `framePointer` gave. Were this inlined, GCC could put the read off until the
/// frame is gone.
pragma(inline, false) size_t returnAddressIn(size_t* frame) nothrow @nogc { return volatileLoad(frame + 1); }
