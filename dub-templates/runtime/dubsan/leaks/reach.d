/// Finds the `malloc` blocks that D code can still reach: through threads, fibers, ranges and the GC heap.
module dubsan.leaks.reach;

import core.stdc.stdlib : qsort;
import core.thread.threadbase : ScanType, thread_scanAllType;
import dubsan.druntime.internals : threadListLock;
import dubsan.gc.choice;
import dubsan.gc.roots.mappings : eachMappedPage;
import dubsan.gc.roots.scan;
import dubsan.leaks.druntime;
import dubsan.leaks.ledger;
import dubsan.leaks.phobos;
import dubsan.platform.glibc : stdoutRecord;
import dubsan.platform.cpu : addressBits;
import dubsan.support.buffer;
import dubsan.tools.memory;

nothrow:

/**
 * Pins each block that can be reached, and gives `suspect` each other one. A watched block that is reached takes
 * the status `reached`. Returns, with the ledger locked, whether any suspect is new. The heap must be locked.
 */
pragma(inline, false) // or the addresses that it handles would stay in its caller's frame, as references
bool traceReferences(bool thorough, LeakStatus reached, void function(const void*) nothrow @nogc suspect)
{
    whileStopped({ traceRoots(thorough); }, &listBlocks);
    excuseOthersLosses();

    bool anyNew;
    foreach (ref block; blocks[])
    {
        auto entry = ledger.find(block.start);
        if (!entry) continue;
        if (block.reached) pins.push(block.start);
        else suspect(block.start);
        if (block.reached && entry.status == LeakStatus.watched) setStatus(*entry, reached);
        anyNew |= !block.reached && entry.status != LeakStatus.reachedByTool;
    }
    return anyNew;
}

/// Calls `prepare` with the ledger locked, and then `action` with the world stopped too. Leaves the ledger locked.
void whileStopped(scope void delegate() nothrow action, void function() nothrow prepare = null)
{
    noteLoadedSegments();
    // Whoever holds one of these locks may want a later one, never an earlier.
    rootsLock.take();
    auto threads = threadListLock;
    threads.lock_nothrow();
    ledgerLock.take();
    if (prepare) prepare();
    stopWorld();
    action();
    resumeWorld();
    threads.unlock_nothrow();
    rootsLock.release();
}

private:

struct Listed
{
    size_t inverted, size;
    LeakStatus status;
    bool reached;

    void* start() const nothrow @nogc { return cast(void*) ~inverted; }
}

__gshared Buffer!Listed blocks; // by address
__gshared Buffer!(Listed*) pending;

void listBlocks()
{
    static extern (C) int byAddress(const void* a, const void* b)
    {
        const left = (cast(Listed*) a).start, right = (cast(Listed*) b).start;
        return (left > right) - (left < right);
    }

    blocks.length = 0;
    ledger.each((void* block, ref Allocation entry) { blocks.push(Listed(~cast(size_t) block, entry.size, entry.status)); });
    qsort(blocks.room.ptr, blocks.length, Listed.sizeof, &byAddress);
}

void traceRoots(bool thorough)
{
    if (!blocks.length) return;
    eachThreadRange((memory) { trace(memory); });
    // A range does not keep its own block alive, or `addRange` would hide leaks.
    eachRange((memory) { if (!blockAt(cast(size_t) memory.ptr)) trace(memory); });
    trace(stdoutRecord);
    eachBlock(true, (memory) { trace(memory); });

    foreach (ref block; blocks[])
    {
        if (block.reached || block.status == LeakStatus.reachedByTool) continue;
        if (block.status == LeakStatus.excused || isDruntimesOwn(block.start[0 .. block.size])) reach(&block);
    }
    trace(null);
    // A `malloc` pointer may be kept as plain data, but there is much of that, so it comes last.
    foreach (ref block; blocks[])
        if (!block.reached && (thorough || block.status != LeakStatus.reachedByTool))
        {
            eachBlock(false, (memory) { trace(memory); });
            eachMappedPage((memory) { trace(memory); });
            break;
        }
    foreach (ref block; blocks[])
        if (!block.reached && block.status == LeakStatus.watched) return traceDisguised();
}

/// Looks again where pointers are kept, for one in a packed struct or with a tag in its unused high bits.
void traceDisguised()
{
    static void search(const(void)[] memory) nothrow
    {
        const lowest = cast(size_t) blocks[][0].start, extent = cast(size_t) blocks[][$ - 1].start - lowest;
        for (auto place = memory.ptr; place + size_t.sizeof <= memory.ptr + memory.length; place++)
        {
            const address = *cast(size_t*) place & addressBits;
            if (address - lowest > extent) continue;
            // Only a block's start counts: so many more words would otherwise match by chance.
            auto block = blockAt(address);
            if (block && block.inverted == ~address) reach(block);
        }
    }

    // Not the stacks: by now, ours holds the address of each block that is in doubt.
    thread_scanAllType((ScanType type, void* from, void* to) { if (type == ScanType.tls) search(from[0 .. to - from]); });
    eachRange((memory) { if (!blockAt(cast(size_t) memory.ptr)) search(memory); });
    eachBlock(true, (memory) { search(memory); });
    foreach (ref block; blocks[])
        if (block.reached && isReadable(block)) pending.push(&block);
    while (pending.length)
    {
        const next = pending.pop();
        search(next.start[0 .. next.size]);
    }
}

/// Reaches the blocks that Phobos or a caught `Error` lost, and what they refer to. The world must be running.
void excuseOthersLosses()
{
    foreach (ref block; blocks[])
    {
        auto entry = block.reached ? null : ledger.find(block.start);
        if (!entry || entry.status == LeakStatus.reachedByTool) continue;
        const birth = births[entry.birth];
        if (!isPhobosOwn(birth) && !entry.madeByUnwound && !(entry.heldByUnwound && hasOwner(birth))) continue;
        setStatus(*entry, LeakStatus.excused);
        reach(&block);
    }
    if (!pending.length) return;
    mute();
    trace(null);
    unmute();
}

void trace(const(void)[] memory)
{
    const lowest = cast(size_t) blocks[][0].start, extent = cast(size_t) blocks[][$ - 1].start + blocks[][$ - 1].size - lowest;
    for (;;)
    {
        foreach (word; wordsIn(memory))
            if (word - lowest <= extent) reach(blockAt(word));
        if (!pending.length) return;
        const next = pending.pop();
        memory = next.start[0 .. next.size];
    }
}

void reach(Listed* block)
{
    if (!block || block.reached) return;
    block.reached = true;
    if (isReadable(*block)) pending.push(block);
}

/// Under Valgrind, a library that was loaded later may have freed it unseen.
bool isReadable(const ref Listed block)
{
    static if (seesDruntime) return !isGone(block.start);
    else return true;
}

Listed* blockAt(size_t address)
{
    auto rest = blocks[];
    while (rest.length > 1) rest = address < ~rest[$ / 2].inverted ? rest[0 .. $ / 2] : rest[$ / 2 .. $];
    const offset = address - ~rest[0].inverted;
    return offset < rest[0].size || offset == 0 ? rest.ptr : null;
}
