/// Diverts a function of the program to one of ours, by overwriting its first instruction. The linker cannot do
/// that for a function whose name we learn only from the linked binary.
module dubsan.core.detour;

import core.sys.posix.sys.mman : mprotect, PROT_EXEC, PROT_READ, PROT_WRITE;
import core.volatile : volatileStore;
import dubsan.common.request : request;

/// Is told where the prologue of the function that was called ends. It must put that prologue back before it calls
/// the function, and may throw whatever the function does.
alias Observer = extern (C) void function(void* afterPrologue);

nothrow @nogc:

/// The bytes that a detour replaces. A function must be at least this long.
alias Prologue = ubyte[5];

/// Makes every call of `diverted` go to `replacement`. Returns false if the system forbids changing code.
bool divertTo(void* diverted, const void* replacement)
{
    enum jump = 0xe9;
    return writeBranch(diverted, jump, replacement);
}

/// Like `divertTo`, for many functions without parameters and one `observer`.
bool divertToObserver(void* diverted, Observer observer)
{
    // The diverted function calls this stub, which turns the return address into the observer's argument.
    __gshared ubyte[13] stub = [0x5f /* pop RDI */, 0x48, 0xb8 /* mov RAX, */, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xe0 /* jmp RAX */];
    enum call = 0xe8;
    if (*cast(Observer*)&stub[3] !is observer && !makeChangeable(stub)) return false;
    *cast(Observer*)&stub[3] = observer;
    return writeBranch(diverted, call, stub.ptr);
}

/// Ends a detour, given the bytes that the function started with.
void writePrologue(void* diverted, Prologue prologue)
{
    foreach (i, value; prologue) volatileStore(cast(ubyte*) diverted + i, value);
    // Valgrind would go on running its translation of the old bytes.
    enum discardTranslations = 0x1002;
    request(discardTranslations, diverted, Prologue.length);
}

private:

bool writeBranch(void* place, ubyte operation, const void* target)
{
    if (!makeChangeable(place[0 .. Prologue.length])) return false;
    Prologue branch = operation;
    *cast(int*)&branch[1] = cast(int)(target - (place + Prologue.length));
    writePrologue(place, branch);
    return true;
}

/// The code stays writable, since another thread may be about to end a detour on the same page.
bool makeChangeable(void[] code)
{
    enum size_t page = 4096;
    auto first = cast(void*)(cast(size_t) code.ptr & ~(page - 1));
    return mprotect(first, code.ptr + code.length - first, PROT_READ | PROT_WRITE | PROT_EXEC) == 0;
}
