/// Reads how to leave a frame from `.eh_frame`, as far as compilers use it for calls.
module dubsan.platform.eh_frame;

import core.sys.linux.elf : PT_GNU_EH_FRAME;
import dubsan.platform.cpu;
import dubsan.platform.objects;

nothrow @nogc:

/// How to get from a frame to its caller's.
struct Rule
{
    enum usual = Rule(2, -2, -1, true), last = Rule.init;

    int words; /// up to the caller's stack top
    int savedBase; /// where the caller's frame pointer is from there, or 0 if it has not changed
    int savedReturn; /// where the return address is from there
    bool fromBase; /// whether `words` count from the frame pointer or from the stack top

    /// Turns `frame` into its caller's. Returns false, and leaves it, if there is none up to `stackEnd`.
    pragma(inline, true) bool leave(ref StackFrame frame, const size_t* stackEnd) const nothrow @nogc
    {
        auto top = (fromBase ? frame.base : frame.top) + words;
        if (!savedReturn || top > stackEnd || top <= frame.top) return false;
        if (top + savedReturn < frame.top || top + savedBase < frame.top) return false;
        frame = StackFrame(withoutSignature(top[savedReturn]), top, savedBase ? cast(size_t*) top[savedBase] : frame.base);
        return true;
    }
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
    reader.codeScale = reader.number();
    reader.dataScale = reader.signedNumber();
    reader.number(); // the register of the return address, which never differs
    if (!reader.run()) return Rule.last;
    reader.rest = bytesOf(entry)[12 .. $]; // past the links to its common part and its code
    return reader.run() && reader.rule.savedReturn ? reader.rule : Rule.last;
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

/// DWARF's `DW_CFA_` codes. The last three hold an operand in their low bits.
enum Op : ubyte
{
    nop = 0x00, advance1 = 0x02, advance2 = 0x03, advance4 = 0x04, savedExtended = 0x05, restoredExtended = 0x06,
    remember = 0x0a, recall = 0x0b, define = 0x0c, defineRegister = 0x0d, defineOffset = 0x0e,
    toggleSignature = 0x2d, argumentsSize = 0x2e,
    advance = 0x40, saved = 0x80, restored = 0xc0,
}

struct Reader
{
    size_t place, target;
    const(ubyte)[] rest;
    size_t codeScale;
    ptrdiff_t dataScale;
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

    ptrdiff_t signedNumber()
    {
        const first = next();
        return first < 0x80 ? cast(byte)(first << 1) >> 1 : first & 0x7f | signedNumber() << 7;
    }

    /// Notes that `register` is at `offset` bytes from the caller's stack top, or with 0 that it is not on the stack.
    bool save(size_t register, ptrdiff_t offset)
    {
        if (register == dwarfFramePointer) rule.savedBase = cast(int)(offset / 8);
        if (register == dwarfReturnAddress) rule.savedReturn = cast(int)(offset / 8);
        return offset <= 0;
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
        case nop, toggleSignature: return true;
        case argumentsSize: number(); return true;
        case advance: place += operand * codeScale; return true;
        case advance1, advance2, advance4:
            foreach (i; 0 .. 1 << code - advance1) place += codeScale * next() << 8 * i;
            return true;
        case remember: remembered = rule; return true;
        case recall: rule = remembered; return true;
        case define: return follow(defineRegister) && follow(defineOffset);
        case defineOffset: rule.words = cast(int)(number() / 8); return true;
        case defineRegister:
            const register = number();
            rule.fromBase = register == dwarfFramePointer;
            return register == dwarfFramePointer || register == dwarfStackPointer;
        case saved: return save(operand, number() * dataScale);
        case savedExtended:
            const register = number();
            return save(register, number() * dataScale);
        case restored: return save(operand, 0);
        case restoredExtended: return save(number(), 0);
        default: return false;
        }
    }
}
