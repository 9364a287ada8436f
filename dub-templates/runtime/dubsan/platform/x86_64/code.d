/// The few x86-64 instructions that the runtime writes or looks for.
module dubsan.platform.x86_64.code;

version (X86_64):

import core.sys.posix.sys.mman;
import core.stdc.string : memcpy;
import dubsan.platform.memory : pageSize, protect;

nothrow @nogc:

/// The unit in which code is changed.
alias CodeUnit = ubyte;

/// The instruction that raises `SIGTRAP`, and how far past it the thread then stands.
enum CodeUnit trap = 0xcc;
enum pastTrap = 1; /// ditto

/// The bytes that a detour replaces. A function must be at least this long.
alias Prologue = ubyte[5];

/// The kinds of relocation that fill a global offset table: `R_X86_64_GLOB_DAT` and `R_X86_64_JUMP_SLOT`.
enum dataSlotRelocation = 6, jumpSlotRelocation = 7;

/// Makes changes to `code` visible to every thread's instruction fetches. This processor needs no help.
void flushInstructions(const void[] code) {}

/// Fills in a `prologue` for the function at `place` that jumps to `target`. Returns false if that is too far off.
bool encodeJump(out Prologue prologue, const void* place, const void* target)
{
    return encodeBranch(prologue, jump, place, target);
}

/// Likewise, and the end of the prologue becomes the first argument of `target`. All calls must have the same target.
bool encodeJumpWithOrigin(out Prologue prologue, const void* place, const void* target)
{
    // The prologue calls this stub, which turns the return address into the argument.
    __gshared ubyte[13] stub = [0x5f /* pop RDI */, 0x48, 0xb8 /* mov RAX, */, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xe0 /* jmp RAX */];
    auto operand = cast(const(void)**)&stub[3];
    if (*operand !is target && !protect(stub, PROT_READ | PROT_WRITE | PROT_EXEC)) return false;
    *operand = target;
    return encodeBranch(prologue, call, place, stub.ptr);
}

/**
 * Diverts a short function that runs at any address, such as a few pushes and pops, and returns a copy that does its
 * work. Returns null, and changes nothing, if it does not start with a push or the system forbids changing code.
 */
void* relocateAndDivert(void* diverted, const void* replacement)
{
    enum length = 64, anyAccess = PROT_READ | PROT_WRITE | PROT_EXEC;
    auto code = cast(ubyte*) diverted;
    auto copy = cast(ubyte*) mmap(null, pageSize, anyAccess, MAP_PRIVATE | MAP_ANON, -1, 0);
    const startsWithPush = (code[0] & 0xf8) == 0x50;
    if (!startsWithPush || copy is MAP_FAILED || !protect(code[0 .. length], anyAccess)) return null;
    memcpy(copy, code, length);
    *cast(ushort*) code = 0xb848; // mov RAX, replacement
    *cast(const(void)**)(code + 2) = replacement;
    *cast(ushort*)(code + 10) = 0xe0ff; // jmp RAX
    protect(code[0 .. length], PROT_READ | PROT_EXEC);
    return copy;
}

/// Calls `visit` with the target of each direct call in `code`, and with a few addresses that only look like one.
void eachDirectCall(const void[] code, scope void delegate(const void*) nothrow @nogc visit)
{
    enum length = 5;
    for (auto place = cast(ubyte*) code.ptr; place + length <= code.ptr + code.length; place++)
        if (*place == call) visit(place + length + *cast(int*)(place + 1));
}

private:

enum ubyte call = 0xe8, jump = 0xe9;

bool encodeBranch(out Prologue prologue, ubyte operation, const void* place, const void* target)
{
    const distance = target - (place + Prologue.length);
    prologue[0] = operation;
    *cast(int*)&prologue[1] = cast(int) distance;
    return distance == cast(int) distance;
}
