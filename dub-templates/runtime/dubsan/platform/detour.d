/// Diverts a function of the program to one of ours, by overwriting its first instruction. The linker cannot do
/// that for a function whose name we learn only from the linked binary.
module dubsan.platform.detour;

import core.stdc.string : memcpy;
import core.sys.posix.sys.mman;
import core.volatile : volatileStore;
import dubsan.platform.memory : pageSize, protect;
import dubsan.platform.valgrind : discardTranslations;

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
    discardTranslations(diverted[0 .. Prologue.length]);
}

/**
 * Diverts a short function that runs at any address, such as a few pushes and pops, and returns a copy that does its
 * work. Returns null, and changes nothing, if it does not start with a push or the system forbids changing code.
 */
void* relocateAndDivert(void* diverted, const void* replacement)
{
    enum length = 64;
    auto code = cast(ubyte*) diverted;
    auto copy = cast(ubyte*) mmap(null, pageSize, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
    const startsWithPush = (code[0] & 0xf8) == 0x50;
    if (!startsWithPush || copy is MAP_FAILED || !makeChangeable(code[0 .. length])) return null;
    memcpy(copy, code, length);
    *cast(ushort*) code = 0xb848; // mov RAX, replacement
    *cast(const(void)**)(code + 2) = replacement;
    *cast(ushort*)(code + 10) = 0xe0ff; // jmp RAX
    protect(code[0 .. length], PROT_READ | PROT_EXEC);
    return copy;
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
bool makeChangeable(void[] code) { return protect(code, PROT_READ | PROT_WRITE | PROT_EXEC); }
