/// Valgrind's memcheck. It takes GC blocks for those of a custom allocator, and keeps their stacks itself.
module dubsan.tools.memcheck;

import dubsan.platform.valgrind;
import dubsan.support.buffer : Visit, wordsIn;
public import dubsan.support.depot : Depot, Trace;
public import dubsan.platform.malloc_hooks : watchMalloc;

/// Visits all of `stack` but its uninitialized words, which hold only what finished calls have left there.
void eachInitializedPart(const void[] stack, scope Visit visit) nothrow
{
    enum answered = 1;
    size_t[64] undefinedBits = void;
    for (auto rest = wordsIn(stack); rest.length;)
    {
        const words = rest[0 .. $ < undefinedBits.length ? $ : undefinedBits.length];
        rest = rest[words.length .. $];
        if (request(Memcheck.validityBits, words.ptr, undefinedBits.ptr, words.length * size_t.sizeof) != answered) visit(words);
        else for (size_t from, to; from < words.length; from = to + 1)
        {
            for (to = from; to < words.length && undefinedBits[to] != size_t.max;) to++;
            if (to > from) visit(words[from .. to]);
        }
    }
}

nothrow @nogc:

alias reportCount = errorCount;

/// A conservative scan reads uninitialized words on purpose.
alias mute = muteErrors;
alias unmute = unmuteErrors; /// ditto

/// The tool's own check at exit would come after druntime has let go of what thread-local data held.
void takeOverExitCheck()
{
    char[16] option = "--leak-check=no\0";
    request(changeOption, option.ptr);
}

/// Reports the blocks lost since the last scan. Any mapped memory is a root, so `pins` need no introduction.
void scanForLeaks(const void[] pins, void function() nothrow @nogc)
{
    enum inFull = 0, onlyNew = 1;
    request(Memcheck.leakCheck, inFull, onlyNew);
}

void forbid(const void[] memory) { request(Memcheck.noAccess, memory.ptr, memory.length); }
void expose(const void[] memory) { request(Memcheck.defined, memory.ptr, memory.length); }

void blockBorn(const void[] slot, const void[] open) { request(Core.mallocLikeBlock, open.ptr, open.length, 0, 0); }
void blockGrew(const void[] open, size_t before) { request(resizeBlock, open.ptr, before, open.length, 0); }
alias blockShrank = blockGrew;

void blockDied(const void[] slot, const void* start)
{
    request(Core.freeLikeBlock, start, 0);
    forbid(slot);
}

/// The reverse of `blockDied`, for a block whose contents are intact.
void blockRevived(const void[] slot, const void[] open) { request(Core.mallocLikeBlock, open.ptr, open.length, 0, 1); }

/// Keeps the program from the `open` part of a live block, until `unfence`.
alias fence = forbid;
alias unfence = expose; /// ditto

void poke(void* place, ubyte value)
{
    import core.volatile : volatileStore;

    mute();
    volatileStore(cast(ubyte*) place, value);
    unmute();
}

/// Fills uninitialized `memory` with `value`, and leaves it uninitialized.
void prefill(void[] memory, ubyte value)
{
    if (!memory.length) return;
    (cast(ubyte[]) memory)[] = value;
    request(Memcheck.undefined, memory.ptr, memory.length);
}

bool isGone(const void* place)
{
    enum unaddressable = 3;
    ubyte bits;
    return request(Memcheck.validityBits, place, &bits, 1) == unaddressable;
}

void reportStaleRange(const void* start) { request(Memcheck.checkAddressable, start, 1); }

/// Makes an error whose report describes the live block at `start`. The command tells `why` from the stack.
void reportBlock(const void* start, const char* why)
{
    forbid(start[0 .. 1]);
    request(Memcheck.checkAddressable, start, 1);
    expose(start[0 .. 1]);
}

void reportFreedAgain(const void* start) { request(Core.freeLikeBlock, start, 0); }

private:

enum size_t changeOption = 0x1203, resizeBlock = 0x130b;

/// From `memcheck.h`.
enum Memcheck : size_t
{
    noAccess = toolBase!"MC",
    undefined = noAccess + 1,
    defined = noAccess + 2,
    checkAddressable = noAccess + 4,
    leakCheck = noAccess + 6,
    validityBits = noAccess + 8,
}
