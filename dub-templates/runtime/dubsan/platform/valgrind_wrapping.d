/// What a function needs that Valgrind has put in another's place, as `valgrind.h` does it for C.
module dubsan.platform.valgrind_wrapping;

import core.sys.posix.unistd : getpid;
import dubsan.platform.x86_64 : RegisterPair;

// As in `valgrind.h`: the four rotations of a client request, then an exchange that says what is wanted.
version (DigitalMars) {}
else private enum rotations = "rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi;";

/// The function that the caller replaces. Ask before calling anything else.
void* wrappedFunction()
{
    void* address;
    version (DigitalMars)
        mixin(`asm { rol RDI, 3; rol RDI, 13; rol RDI, 61; rol RDI, 51; db 0x48, 0x87, 0xc9; mov address, RAX; }`);
    else
        asm { (rotations ~ "xchgq %%rcx, %%rcx") : "=a" (address) : : "cc", "memory"; }
    return address;
}

/// Calls `wrapped` itself, with three words. It has no cleanup of its own, so that `wrapped` can throw through it.
pragma(inline, false) RegisterPair callUnwrapped(void* a, void* b, void* c, void* wrapped)
{
    void* result, second;
    version (DigitalMars)
        mixin(`asm
        {
            mov RDI, a; mov RSI, b; mov RDX, c; mov RAX, wrapped;
            rol RDI, 3; rol RDI, 13; rol RDI, 61; rol RDI, 51; db 0x48, 0x87, 0xd2;
            mov result, RAX; mov second, RDX;
        }`);
    else
        asm
        {
            (rotations ~ "xchgq %%rdx, %%rdx")
            : "=a" (result), "=D" (a), "=S" (b), "=d" (second) : "0" (wrapped), "1" (a), "2" (b), "3" (c)
            : "rcx", "r8", "r9", "r10", "r11", "cc", "memory";
        }
    getpid(); // the compiler cannot see that call, and aligns the stack only in a function that makes one
    return RegisterPair(result, second);
}
