/// What the rest of the runtime needs to know about the processor and its calling convention.
module dubsan.platform.x86_64;

import core.sys.posix.ucontext : REG_RIP, ucontext_t;

version (X86_64) {} else static assert(false, "the runtime has not been ported to this processor");

/// The two registers in which a function returns its result.
struct RegisterPair { void* low, high; }

/// Passes every argument register on, so it can call any function whose parameters and result are words.
alias WordFunction = extern (C) RegisterPair function(void*, void*, void*, void*, void*, void*);

nothrow @nogc:

/// The bits of a word that an address uses. Programs keep tags in the others.
enum size_t addressBits = (1UL << 48) - 1;

/// Where AddressSanitizer's shadow memory starts.
enum size_t asanShadowStart = 0x7fff_8000;

/// The calling function's frame: where it has saved its caller's, followed by its return address.
pragma(inline, false) size_t* framePointer()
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

/// Where the signal struck whose handler was given `context`.
void* interruptedAt(void* context) { return cast(void*)(cast(ucontext_t*) context).uc_mcontext.gregs[REG_RIP]; }

/// Calls `visit` with the target of each direct call in `code`, and with a few addresses that only look like one.
void eachDirectCall(const void[] code, scope void delegate(const void*) nothrow @nogc visit)
{
    enum call = 0xe8, length = 5;
    for (auto place = cast(ubyte*) code.ptr; place + length <= code.ptr + code.length; place++)
        if (*place == call) visit(place + length + *cast(int*)(place + 1));
}
