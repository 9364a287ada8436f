/// The few arm64 instructions that the runtime writes or looks for.
module dubsan.platform.aarch64.code;

version (AArch64):

nothrow @nogc:

/// The unit in which code is changed.
alias CodeUnit = uint;

/// The instruction that raises `SIGTRAP`, and how far past it the thread then stands.
enum CodeUnit trap = 0xd420_0000;
enum pastTrap = 0; /// ditto

/// The instructions that a detour replaces. A function must be at least this long.
alias Prologue = uint[2];

/// The kinds of relocation that fill a global offset table: `R_AARCH64_GLOB_DAT` and `R_AARCH64_JUMP_SLOT`.
enum dataSlotRelocation = 1025, jumpSlotRelocation = 1026;

/// Makes changes to `code` visible to every thread's instruction fetches.
void flushInstructions(const void[] code) { __clear_cache(code.ptr, code.ptr + code.length); }

/// Fills in a `prologue` for the function at `place` that jumps to `target`. Returns false if that is too far off.
bool encodeJump(out Prologue prologue, const void* place, const void* target)
{
    const distance = (target - (place + uint.sizeof)) >> 2;
    prologue[0] = nop;
    prologue[1] = jump | distance & 0x03ff_ffff;
    return signedField(prologue[1], 0, 26) == distance;
}

/// Likewise, and the end of the prologue becomes the first argument of `target`.
bool encodeJumpWithOrigin(out Prologue prologue, const void* place, const void* target)
{
    const isInReach = encodeJump(prologue, place, target);
    prologue[0] = 0x1000_0040; // adr X0, . + 8
    return isInReach;
}

/// Changes nothing, and returns null. It is needed only for `fiber_switchContext`, which on this processor has an
/// object file of its own, so that the linker can divert it.
void* relocateAndDivert(void* diverted, const void* replacement) { return null; }

/// Calls `visit` with the target of each direct call in `code`.
void eachDirectCall(const void[] code, scope void delegate(const void*) nothrow @nogc visit)
{
    foreach (ref instruction; (cast(uint*) code.ptr)[0 .. code.length / uint.sizeof])
        if ((instruction & 0xfc00_0000) == call) visit(&instruction + signedField(instruction, 0, 26));
}

package:

enum uint call = 0x9400_0000, jump = 0x1400_0000, nop = 0xd503_201f;

/// The `width` bits of `instruction` that start at bit `lowest`.
uint field(uint instruction, uint lowest, uint width) { return instruction >> lowest & (1 << width) - 1; }

/// ditto
int signedField(uint instruction, uint lowest, uint width) { return cast(int)(instruction << 32 - lowest - width) >> 32 - width; }

private extern (C) void __clear_cache(const void* start, const void* end);
