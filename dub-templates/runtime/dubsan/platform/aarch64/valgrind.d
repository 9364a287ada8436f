/// The instructions by which a program speaks to Valgrind on arm64, as in `valgrind.h`.
module dubsan.platform.aarch64.valgrind;

version (AArch64):

import dubsan.platform.aarch64.registers : linkRegister;
import dubsan.platform.calls : RegisterPair;

/// Valgrind recognises four rotations that add up to nothing, followed by a move that changes nothing.
private enum rotations = "ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61;";

/// Whether the stacks that Valgrind records in a signal handler go on into the code that was interrupted.
enum valgrindUnwindsSignals = false;

/// How far from the end of a stack a frame must be for Valgrind to record its callers.
enum valgrindHeadroom = 1024;

/// Sends a request's code and its five arguments. Returns the answer, or 0 if no tool gives one.
size_t sendClientRequest(size_t* words) nothrow @nogc
{
    size_t answer;
    asm nothrow @nogc
    {
        ("mov x3, xzr; mov x4, %1;" ~ rotations ~ "orr x10, x10, x10; mov %0, x3")
        : "=r" (answer) : "r" (words) : "x3", "x4", "cc", "memory";
    }
    return answer;
}

/// For a function that Valgrind has put in another's place: that other. Ask before calling anything else.
void* wrappedFunction()
{
    void* address;
    asm { (rotations ~ "orr x11, x11, x11; mov %0, x3") : "=r" (address) : : "x3", "cc", "memory"; }
    return address;
}

/// Calls `wrapped` itself, with three words. It has no cleanup of its own, so that `wrapped` can throw through it.
pragma(inline, false) RegisterPair callUnwrapped(void* a, void* b, void* c, void* wrapped)
{
    void* result, second;
    mixin(`asm
    {
        ("mov x0, %2; mov x1, %3; mov x2, %4; mov x8, %5;" ~ rotations ~ "orr x12, x12, x12; mov %0, x0; mov %1, x1")
        : "=r" (result), "=r" (second) : "r" (a), "r" (b), "r" (c), "r" (wrapped)
        : "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16",
            "x17", "x18", "cc", "memory", `, linkRegister, `;
    }`);
    return RegisterPair(result, second);
}
