/**
 * Tells whether a caller goes on to use the registers in which a call returns its result. After a call that returns
 * less than two words they hold whatever the callee left there, which is often the very pointer that it has just hidden.
 *
 * This reads the few x86-64 instructions that unoptimised code is made of. At any other, the register counts as used.
 */
module dubsan.platform.x86_64.liveness;

version (X86_64):
nothrow @nogc:

/// Whether the code at `returnAddress` may use the first or second `word` of a result as a pointer before it
/// overwrites it.
bool isResultLive(const void* returnAddress, uint word)
{
    int steps = 200;
    return isLive(cast(ubyte*) returnAddress, word ? Register.rdx : Register.rax, false, steps);
}

private:

/// By their numbers in the instruction encoding.
enum Register : ubyte { rax = 0, rdx = 2, rsi = 6, none = 0xff }

bool isLive(const(ubyte)* code, Register register, bool hasSecondArgument, ref int steps)
{
    while (steps-- > 0)
    {
        const it = Decoder(code).instruction();
        if (it.flow == Flow.unknown || it.reads & 1 << register) return true;
        if (it.overwrites == register) return false;
        // RDX may be passed on as a third argument, but only to a call that has a second.
        hasSecondArgument |= it.overwrites == Register.rsi || it.mentions & 1 << Register.rsi;
        if (it.flow == Flow.call) return register == Register.rdx && hasSecondArgument;
        if (it.flow == Flow.branch && isLive(it.target, register, hasSecondArgument, steps)) return true;
        code = it.flow == Flow.jump ? it.target : it.next;
    }
    return true;
}

enum Flow { unknown, plain, call, jump, branch }

struct Instruction
{
    Flow flow;
    uint reads; /// the registers of which it reads all 64 bits, one bit for each
    uint mentions; /// the registers that are operands, of any width
    uint overwrites = Register.none;
    const(ubyte)* next, target;
}

/// What an instruction does with one of its two operands.
enum Use { nothing, read, overwrite }

struct Decoder
{
    const(ubyte)* code;
    ubyte rex;
    bool isShort; /// whether its operands have 16 bits
    Instruction it;

nothrow @nogc:
    Instruction instruction()
    {
        for (; *code == 0x66 || *code == 0x64 || *code == 0xf2 || *code == 0xf3; code++) isShort |= *code == 0x66;
        if (*code >> 4 == 4) rex = *code++;
        if (isWide) isShort = false;
        it.flow = Flow.plain;
        const operation = *code++;
        if (operation == 0x0f) extended(*code++);
        else basic(operation);
        it.next = code;
        return it;
    }

    bool isWide() { return (rex & 8) != 0; }

    void basic(ubyte operation)
    {
        const immediate = isShort ? 2 : 4, inOperation = operation & 7 | (rex & 1) << 3;
        if (operation < 0x40 && operation % 8 < 4) // arithmetic
        {
            const clears = (operation == 0x31 || operation == 0x33) && *code >> 6 == 3 && (*code >> 3 & 7) == (*code & 7)
                && (rex >> 2 & 1) == (rex & 1);
            return clears ? operands(Use.overwrite, Use.nothing) : operands(Use.read, Use.read);
        }
        switch (operation)
        {
        case 0x24, 0x34, 0x3c, 0xa8: code++; return; // and, xor, cmp and test of AL
        case 0x50: .. case 0x57: it.reads = 1 << inOperation; return; // push
        case 0x58: .. case 0x5f: it.overwrites = inOperation; return; // pop
        case 0x63, 0x8b, 0x8d: return operands(Use.overwrite, Use.read); // movsxd, mov, lea
        case 0x70: .. case 0x7f: return transfer!byte(Flow.branch);
        case 0x80, 0x83, 0xc0, 0xc1, 0xc6: return operands(Use.nothing, Use.read, 1);
        case 0x81: return operands(Use.nothing, Use.read, immediate);
        case 0x84, 0x85, 0x88, 0x8a: return operands(Use.read, Use.read); // test, and mov of a byte
        case 0x89: return operands(Use.read, Use.overwrite); // mov
        case 0x90: if (rex) goto default; return; // nop
        case 0xb0: .. case 0xb7: it.mentions = 1 << inOperation; code++; return;
        case 0xb8: .. case 0xbf: use(Use.overwrite, inOperation); code += isWide ? 8 : immediate; return;
        case 0xc7: return operands(Use.nothing, Use.overwrite, immediate);
        case 0xe8: return transfer!int(Flow.call);
        case 0xe9: return transfer!int(Flow.jump);
        case 0xeb: return transfer!byte(Flow.jump);
        case 0xff:
            if ((*code >> 3 & 7) != 2) goto default;
            rex |= 8;
            it.flow = Flow.call;
            return operands(Use.nothing, Use.read);
        default: it.flow = Flow.unknown;
        }
    }

    void extended(ubyte operation)
    {
        switch (operation)
        {
        case 0x10, 0x11, 0x1f, 0x28, 0x29, 0x57, 0x6f, 0x7f, 0xd6, 0xef: // vector moves, and nop
        case 0x90: .. case 0x9f: return operands(Use.nothing, Use.nothing); // setcc
        case 0x80: .. case 0x8f: return transfer!int(Flow.branch);
        case 0xb6, 0xb7, 0xbe, 0xbf: return operands(Use.overwrite, Use.nothing); // movzx, movsx
        default: it.flow = Flow.unknown;
        }
    }

    void transfer(Distance)(Flow flow)
    {
        const distance = *cast(Distance*) code;
        code += Distance.sizeof;
        it.flow = flow;
        it.target = code + distance;
    }

    /// Reads a ModR/M byte, the address that it may introduce, and an immediate value.
    void operands(Use ofRegister, Use ofOther, size_t immediate = 0)
    {
        const mode = *code >> 6, register = *code >> 3 & 7 | (rex & 4) << 1;
        uint base = *code++ & 7;
        use(ofRegister, register);
        if (mode == 3) use(ofOther, base | (rex & 1) << 3);
        else
        {
            if (base == 4)
            {
                it.reads |= 1 << (*code >> 3 & 7 | (rex & 2) << 2);
                base = *code++ & 7;
            }
            const hasBase = mode != 0 || base != 5;
            if (hasBase) it.reads |= 1 << (base | (rex & 1) << 3);
            code += mode == 1 ? 1 : mode == 2 || !hasBase ? 4 : 0;
        }
        code += immediate;
    }

    void use(Use how, uint register)
    {
        it.mentions |= 1 << register;
        if (how == Use.read && isWide) it.reads |= 1 << register;
        if (how == Use.overwrite && !isShort) it.overwrites = register;
    }
}

@("a result register is dead only if every path overwrites it or calls without it") unittest
{
    static void check(string code, bool rax, bool rdx)
    {
        assert(isResultLive(code.ptr, 0) == rax && isResultLive(code.ptr, 1) == rdx);
    }

    enum call = "\xe8\0\0\0\0", storeRax = "\x48\x89\x45\xf8", storeRdx = "\x48\x89\x55\xf0";
    enum addressToRdi = "\x48\x8d\x7d\xe0", raxToRsi = "\x48\x89\xc6", clearBoth = "\x31\xc0\x31\xd2", leave = "\xc3";
    check(addressToRdi ~ call, false, false);
    check(storeRax ~ addressToRdi ~ call, true, false);
    check(storeRax ~ storeRdx ~ call, true, true);
    check(raxToRsi ~ call, true, true);
    check(leave, true, true);
    check(clearBoth ~ leave, false, false);
    check("\x74\x05" ~ call ~ storeRdx ~ call, false, true); // a branch over the first call
    check("\x8b\x04\xd0" ~ call, true, true); // mov EAX, [RAX + 8 * RDX]
    check("\xeb\xfe", true, true); // an endless loop
}
