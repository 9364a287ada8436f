/**
 * Tells whether a caller goes on to use the registers in which a call returns its result. After a call that returns
 * less than two words they hold whatever the callee left there, which is often the very pointer that it has just hidden.
 *
 * This reads the few kinds of arm64 instruction that unoptimised code is made of. At any other, the register counts as
 * used. So it does at a call, since X0 and X1 also carry the first two arguments.
 */
module dubsan.platform.aarch64.liveness;

version (AArch64):

import dubsan.platform.aarch64.code;

nothrow @nogc:

/// Whether the code at `returnAddress` may use the first or second `word` of a result as a pointer before it
/// overwrites it.
bool isResultLive(const void* returnAddress, uint word)
{
    int steps = 200;
    return isLive(cast(uint*) returnAddress, word, steps);
}

private:

bool isLive(const(uint)* code, uint register, ref int steps)
{
    while (steps-- > 0)
    {
        const it = effectOf(*code);
        if (it.reads & 1 << register) return true;
        if (it.overwrites & 1 << register) return false;
        if (it.branch && isLive(code + it.branch, register, steps)) return true;
        code += it.next;
    }
    return true;
}

/// What one instruction does. Each set has a bit for each register, and distances count instructions.
struct Effect
{
    enum unknown = Effect(uint.max);

    uint reads; /// with all their 64 bits
    uint overwrites;
    int next = 1;
    int branch; /// where it may go instead
}

/// The set of the one register whose number starts at bit `lowest`.
uint registerAt(uint instruction, uint lowest) { return 1 << instruction.field(lowest, 5); }

/// The groups are those of the top-level table of encodings in the Arm Architecture Reference Manual.
Effect effectOf(uint it)
{
    if (it.field(26, 3) == 0b100) return withImmediate(it);
    if (it.field(25, 3) == 0b101) return withRegisters(it);
    if (it.field(27, 3) == 0b111 && !it.field(25, 1)) return singleTransfer(it);
    if (it.field(27, 3) == 0b101 && !it.field(25, 1)) return pairTransfer(it);
    if ((it & 0xfc00_0000) == jump) return Effect(0, 0, it.signedField(0, 26));
    if (it.field(24, 8) == 0x54) return Effect(0, 0, 1, it.signedField(5, 19)); // b.cond
    if (it.field(25, 6) == 0b011010) return Effect(it >> 31 ? it.registerAt(0) : 0, 0, 1, it.signedField(5, 19)); // cbz, cbnz
    if (it.field(25, 6) == 0b011011) return Effect(0, 0, 1, it.signedField(5, 14)); // tbz, tbnz
    return it == nop ? Effect.init : Effect.unknown;
}

Effect withImmediate(uint it)
{
    const result = it.registerAt(0), source = it.registerAt(5);
    uint reads = source;
    switch (it.field(23, 3))
    {
    case 0b000, 0b001: return Effect(0, result); // adr, adrp
    case 0b101: reads = it.field(29, 2) == 0b11 ? result : 0; break; // movk keeps a part; movz and movn do not
    case 0b110: if (it.field(29, 2) == 0b01) reads |= result; break; // so does bfm
    case 0b111: reads |= it.registerAt(16); break; // extr
    default:
    }
    return Effect(it >> 31 ? reads : 0, result);
}

Effect withRegisters(uint it)
{
    const hasThirdSource = it.field(24, 5) == 0b11011, onlySetsFlags = it.field(21, 8) == 0b1101_0010;
    const reads = it.registerAt(5) | it.registerAt(16) | (hasThirdSource ? it.registerAt(10) : 0);
    return Effect(it >> 31 ? reads : 0, onlySetsFlags ? 0 : it.registerAt(0));
}

Effect singleTransfer(uint it)
{
    const isWide = it.field(30, 2) == 0b11, operation = it.field(22, 2), hasIndex = !it.field(24, 1) && it.field(21, 1);
    if (hasIndex && it.field(10, 2) != 0b10 || isWide && operation > 1) return Effect.unknown; // an atomic, or a prefetch
    const address = it.registerAt(5) | (hasIndex ? it.registerAt(16) : 0);
    return transfer(it, address, it.registerAt(0), operation != 0, isWide);
}

Effect pairTransfer(uint it)
{
    return transfer(it, it.registerAt(5), it.registerAt(0) | it.registerAt(10), it.field(22, 1) != 0, it.field(30, 2) != 0);
}

Effect transfer(uint it, uint address, uint data, bool loads, bool isWide)
{
    if (it.field(26, 1)) return Effect(address); // the data is in vector registers
    return loads ? Effect(address, data) : Effect(isWide ? address | data : address);
}

@("a result register is dead only if every path overwrites it first") unittest
{
    static void check(bool first, bool second, const uint[] code...)
    {
        assert(isResultLive(code.ptr, 0) == first && isResultLive(code.ptr, 1) == second);
    }

    enum uint storeX0 = 0xf900_1fe0, storeW0 = 0xb900_1fe0, storeBoth = 0xa901_87e0, loadX0 = 0xf940_1fe0;
    enum uint x0ToX1 = 0xaa00_03e1, clearX1 = 0xd280_0001, loadX0ThroughX1 = 0xf940_0020, skipIfEqual = 0x5400_0040;
    check(true, true, call);
    check(false, true, loadX0, call);
    check(false, false, loadX0, clearX1, call);
    check(true, false, storeX0, loadX0, clearX1, call);
    check(false, false, storeW0, loadX0, clearX1, call);
    check(true, true, storeBoth, loadX0, clearX1, call);
    check(true, false, x0ToX1, loadX0, call);
    check(false, true, loadX0ThroughX1, clearX1, call);
    check(true, false, skipIfEqual, loadX0, clearX1, call);
    check(true, true, jump); // an endless loop
}
