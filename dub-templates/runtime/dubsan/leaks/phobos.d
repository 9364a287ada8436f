/// Recognises the blocks that Phobos loses by itself, from the stack that allocated them.
module dubsan.leaks.phobos;

import dubsan.support.names;
import dubsan.support.text;

nothrow @nogc:

/// Whether one of the parts below made the block, with none of the user's code in between.
bool isPhobosOwn(const size_t[] birth)
{
    foreach (frame; birth)
    {
        const name = callerAt(frame);
        foreach (part; forgetfulParts)
            if (name.startsWith(part)) return true;
        if (isUsers(name)) break;
    }
    return false;
}

/// Whether the block was made for a value whose destructor frees it: by Phobos's containers and handles, or by
/// a constructor. An allocator's block is its caller's to free.
bool hasOwner(const size_t[] birth)
{
    foreach (frame; birth)
    {
        const name = callerAt(frame);
        if (name.startsWith("_D3std") && !name.startsWith("_D3std12experimental9allocator")) return true;
        if (isUsers(name)) return name.contains("6__ctor");
    }
    return false;
}

private:

/**
 * These count references to `malloc` blocks that their caller never sees. `std.regex` keeps each thread's last
 * engine and never frees it. The others' values look like any range or match, but `std.array.array` copies them
 * to memory that is never finalized.
 */
static immutable string[5] forgetfulParts = [
    "_D3std5regex",
    "_D3std9algorithm9iteration__T11ChunkByImpl", // chunkBy and splitWhen
    "_D3std5range__T6Chunks",
    "_D3std3uni8Grapheme",
    "_D3std5stdio10readlnImpl", // each thread's line buffer
];
