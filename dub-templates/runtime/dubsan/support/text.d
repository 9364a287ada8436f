/// String helpers that need neither Phobos nor druntime.
module dubsan.support.text;

import core.stdc.string : strlen;

nothrow @nogc:

/// C text as a slice.
inout(char)[] text(inout char* s) { return s ? s[0 .. strlen(s)] : null; }

bool startsWith(const char[] name, const char[] prefix) { return name.length >= prefix.length && name[0 .. prefix.length] == prefix; }

bool contains(const char[] name, const char[] part)
{
    foreach (from; 0 .. name.length)
        if (name[from .. $].startsWith(part)) return true;
    return false;
}
