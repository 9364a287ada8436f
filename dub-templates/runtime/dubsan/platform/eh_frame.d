/// Reads how to leave a frame from `.eh_frame`, as far as compilers use it for calls on x86-64.
module dubsan.platform.eh_frame;

import core.sys.linux.elf : PT_GNU_EH_FRAME;
import dubsan.platform.objects;

nothrow @nogc:

/// How to get from a frame to its caller's.
struct Rule
{
    enum usual = Rule(2, -2, true), last = Rule.init;

    int words; /// up to the caller's stack top
    int savedBase; /// where the caller's frame pointer is from there, or 0 if it has not changed
    bool fromBase; /// whether `words` count from the frame pointer or from the stack top
}

/// The rule for the frame that returns to `address`. It is `Rule.last` where the tables say anything unusual.
Rule readRule(size_t address)
{
    const entry = entryNear(address - 1);
    if (!entry) return Rule.last;
    const start = cast(size_t)(entry + 2) + entry[2];
    if (address - 1 - start >= entry[3]) return Rule.last;
    const common = cast(int*)(cast(ubyte*)(entry + 1) - entry[1]);

    auto reader = Reader(start, address);
    reader.rest = bytesOf(common)[5 .. $]; // past its id and version
    if (reader.rest[0] != 'z') return Rule.last;
    while (reader.next()) {}
    foreach (_; 0 .. 3) reader.number(); // the two scales and the return register, which never differ
    if (!reader.run()) return Rule.last;
    reader.rest = bytesOf(entry)[12 .. $]; // past the links to its common part and its code
    return reader.run() ? reader.rule : Rule.last;
}

private:

/// The entry of the last function to start at or before `address`. libgcc's search will not do: it may call
/// `malloc` with its lock held, and we are called from there.
const(int)* entryNear(size_t address)
{
    const(int)* index;
    foreach (ref object; LoadedObjects())
        if (object.holds(cast(void*) address))
        {
            index = cast(int*) object.segment(PT_GNU_EH_FRAME).ptr;
            break;
        }
    enum usualHeader = 0x3b03_1b01; // version 1, and four bytes for each number
    if (!index || index[0] != usualHeader || !index[2]) return null;
    const(int[2])[] rows = (cast(int[2]*)(index + 3))[0 .. index[2]];
    while (rows.length > 1) rows = address < cast(size_t) index + rows[$ / 2][0] ? rows[0 .. $ / 2] : rows[$ / 2 .. $];
    return cast(int*)(cast(size_t) index + rows[0][1]);
}

const(ubyte)[] bytesOf(const int* record) { return (cast(ubyte*)(record + 1))[0 .. *record]; }

enum framePointer = 6, stackPointer = 7, returnAddress = 16;

/// DWARF's `DW_CFA_` codes. The last three hold an operand in their low bits.
enum Op : ubyte
{
    nop = 0x00, advance1 = 0x02, advance2 = 0x03, advance4 = 0x04, remember = 0x0a, recall = 0x0b,
    define = 0x0c, defineRegister = 0x0d, defineOffset = 0x0e, argumentsSize = 0x2e,
    advance = 0x40, saved = 0x80, restored = 0xc0,
}

struct Reader
{
    size_t place, target;
    const(ubyte)[] rest;
    Rule rule, remembered;

nothrow @nogc:
    ubyte next()
    {
        scope (exit) rest = rest[1 .. $];
        return rest[0];
    }

    size_t number()
    {
        const first = next();
        return first < 0x80 ? first : first & 0x7f | number() << 7;
    }

    /// Skips the extra data, then follows the instructions up to `target`. False at one that we do not know.
    bool run()
    {
        const extra = number();
        rest = rest[extra .. $];
        while (rest.length && place < target)
            if (!follow(next())) return false;
        return true;
    }

    bool follow(ubyte code)
    {
        const operand = code & 0x3f;
        with (Op) switch (code < advance ? code : code - operand)
        {
        case nop: return true;
        case argumentsSize: number(); return true;
        case advance: place += operand; return true;
        case advance1, advance2, advance4:
            foreach (i; 0 .. 1 << code - advance1) place += size_t(next()) << 8 * i;
            return true;
        case remember: remembered = rule; return true;
        case recall: rule = remembered; return true;
        case define: return follow(defineRegister) && follow(defineOffset);
        case defineOffset: rule.words = cast(int)(number() / 8); return true;
        case defineRegister:
            const register = number();
            rule.fromBase = register == framePointer;
            return register == framePointer || register == stackPointer;
        case saved:
            const words = number();
            if (operand == framePointer) rule.savedBase = -cast(int) words;
            return operand != returnAddress || words == 1;
        case restored:
            if (operand == framePointer) rule.savedBase = 0;
            return true;
        default: return false;
        }
    }
}
