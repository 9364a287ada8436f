/// Checks the string in `foreach (dchar c; text)` and its kin, which druntime decodes in code that LDC ships without
/// source.
module dubsan_decoding;

import dubsan_reading : lastRead;

// A function's name gives the direction, the two character types, and how many variables the loop has.
static foreach (direction; ["", "R"])
    static foreach (types; ["cd", "cw", "wc", "wd", "dc", "dw"])
        static foreach (variables; ["1", "2"])
            mixin(wrapper("_aApply" ~ direction ~ types ~ variables, types[0] == 'c' ? "char" : types[0] ~ "char"));

private:

/// It reads only the two ends, since a loop over the rest of a long text often stops after a few characters.
string wrapper(string name, string character) pure
{
    const parameters = "(const(" ~ character ~ ")[] text, int delegate(void*) step)";
    return "extern (C) int __real_" ~ name ~ parameters ~ ";
        extern (C) int __wrap_" ~ name ~ parameters ~ "
        {
            if (text.length) lastRead = text[0] ^ text[$ - 1];
            return __real_" ~ name ~ "(text, step);
        }";
}
