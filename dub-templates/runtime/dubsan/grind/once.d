/**
 * `initOnce` with a mutex of the caller's own takes it only until the value is made, and after that calls nothing
 * that the linker could divert. Valgrind can wrap every instance of a template, by a pattern for its name.
 */
module dubsan.grind.once;

import core.sys.posix.unistd : getpid;
import dubsan.races.singletons : enterInitOnce, leaveInitOnce;

/// Valgrind reads the pattern `_D3std11concurrency__T8initOnce*OC4core4sync5mutex5MutexZ*` from this name: the
/// overload that takes a `shared Mutex`, which the others call.
pragma(mangle, "_vgw00000ZZ_Za_ZuD3std11concurrencyZuZuT8initOnceZaOC4core4sync5mutex5MutexZZZa")
export extern (C) Result wrapInitOnce(void* a, void* b, void* c)
{
    auto wrapped = wrappedFunction();
    enterInitOnce();
    scope (exit) leaveInitOnce();
    return callUnwrapped(a, b, c, wrapped);
}

private:

/// Both registers, since the pattern can also match a delegate that is nested in another overload.
struct Result { void* low, high; }

// As in `valgrind.h`: the four rotations of a client request, then an exchange that says what is wanted.
version (DigitalMars) {}
else enum rotations = "rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi;";

void* wrappedFunction()
{
    void* address;
    version (DigitalMars)
        mixin(`asm { rol RDI, 3; rol RDI, 13; rol RDI, 61; rol RDI, 51; db 0x48, 0x87, 0xc9; mov address, RAX; }`);
    else
        asm { (rotations ~ "xchgq %%rcx, %%rcx") : "=a" (address) : : "cc", "memory"; }
    return address;
}

/// It has no cleanup of its own, so that the initializer can throw through it.
pragma(inline, false) Result callUnwrapped(void* a, void* b, void* c, void* wrapped)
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
    return Result(result, second);
}
