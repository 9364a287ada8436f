/// The instructions by which a program speaks to Valgrind on x86-64, as in `valgrind.h`.
module dubsan.platform.x86_64.valgrind;

version (X86_64):

import core.sys.posix.unistd : getpid;
import dubsan.platform.calls : RegisterPair;

// Valgrind recognises four rotations that add up to nothing, followed by an exchange that changes nothing.
version (DigitalMars) {}
else private enum rotations = "rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi;";

/// Whether the stacks that Valgrind records in a signal handler go on into the code that was interrupted.
enum valgrindUnwindsSignals = true;

/// How far from the end of a stack a frame must be for Valgrind to record its callers.
enum valgrindHeadroom = 0;

/// Sends a request's code and its five arguments. Returns the answer, or 0 if no tool gives one.
size_t sendClientRequest(size_t* words) nothrow @nogc
{
    size_t answer;
    version (DigitalMars)
    {
        asm nothrow @nogc
        {
            mov RAX, words;
            xor EDX, EDX;
            rol RDI, 3;
            rol RDI, 13;
            rol RDI, 61;
            rol RDI, 51;
            db 0x48, 0x87, 0xdb; // xchg RBX, RBX
            mov answer, RDX;
        }
    }
    else
    {
        asm nothrow @nogc
        {
            (rotations ~ "xchgq %%rbx, %%rbx")
            : "=d" (answer) : "a" (words), "0" (size_t(0)) : "cc", "memory";
        }
    }
    return answer;
}

/// For a function that Valgrind has put in another's place: that other. Ask before calling anything else.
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
