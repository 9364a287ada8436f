/// The address range that holds every GC block, cut into spans of pages. Guarded by the heap's lock.
module dubsan.gc.checked.arena;

import core.sys.posix.sys.mman;
import dubsan.druntime.pages : gcPageSize;
import dubsan.platform.memory;
import dubsan.tools.memory;

void eachSpan(Visitor)(scope Visitor visit)
{
    for (size_t page; page < extent / gcPageSize;)
    {
        auto span = owners[page];
        page += span ? span.pages : 1;
        if (span) visit(span);
    }
}

nothrow @nogc:

/// Pages that hold slots of one size, each with a red zone before it. A large block has a span to itself.
struct Span
{
    void* first; /// the first slot
    size_t capacity; /// of each slot
    size_t stride;
    size_t reciprocal; /// 2^32 / stride, or 0 with only one slot
    void* records; /// one `Block` for each slot
    uint count; /// slots ever used
    uint live;
    size_t page, pages;
    Span* next;
}

bool inArena(const void* place) { return cast(size_t)(place - origin) < extent; }

/// Where spans may be, for a scan to keep in registers.
const(void)[] usedArena() { return origin[0 .. extent]; }

Span* spanAt(const void* place) { return inArena(place) ? owners[(place - origin) / gcPageSize] : null; }

/// Gives `span` a run of free pages, none of which the program may touch yet. Returns their start, or null.
void* placeSpan(Span* span, size_t pages)
{
    if (!origin && !reserveArena()) return null;
    auto page = rover;
    for (auto end = page; end < page + pages && end < extent / gcPageSize;)
    {
        if (auto taken = owners[end]) page = end = taken.page + taken.pages;
        else end++;
    }
    span.page = page;
    span.pages = 0;
    if (!growSpan(span, pages)) return null;
    rover = page + pages;
    return origin + page * gcPageSize;
}

/// How many of the `wanted` pages after `span` are free.
size_t roomAfter(const Span* span, size_t wanted)
{
    const end = span.page + span.pages;
    for (size_t page = end; page - end < wanted && page < extent / gcPageSize; page++)
        if (owners[page]) return page - end;
    return wanted;
}

/// Adds free pages to the end of `span`.
bool growSpan(Span* span, size_t pages)
{
    const from = span.page + span.pages, end = (from + pages) * gcPageSize;
    if (pages > limit / gcPageSize || !commit(end + gcPageSize)) return false;
    owners[from .. from + pages] = span;
    span.pages += pages;
    if (extent < end) extent = end;
    // The last span has no neighbour to lend it a red zone.
    forbid(origin[from * gcPageSize .. end == extent ? end + gcPageSize : end]);
    return true;
}

void removeSpan(Span* span)
{
    owners[span.page .. span.page + span.pages] = null;
    // A search from the start costs a step for each span, so it waits until there is much to find.
    if ((freedSinceRewind += span.pages * gcPageSize) < extent / 8) return;
    rover = freedSinceRewind = 0;
}

private:

__gshared
{
    void* origin;
    size_t extent, committed, limit; // bytes in spans or between them; usable; reserved
    Span** owners; // of each page
    size_t rover, freedSinceRewind;
}

bool reserveArena()
{
    // Valgrind has little address space to give, and starts it among numbers that programs often hold.
    enum size_t most = (seesDruntime ? 32UL : 1024UL) << 30, least = 64 << 20;
    auto hint = seesDruntime ? cast(void*)(16UL << 30) : null;
    for (limit = most; limit >= least; limit /= 2)
    {
        auto start = mmap(hint, limit + ownersSize(limit), PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
        if (start is MAP_FAILED) continue;
        origin = start;
        owners = cast(Span**)(start + limit);
        return true;
    }
    return false;
}

size_t ownersSize(size_t bytes) { return bytes / gcPageSize * (Span*).sizeof; }

/// The kernel refuses here what it would refuse the stock collector.
bool commit(size_t wanted)
{
    enum step = 2 << 20, hugePagesFrom = 4 * step;
    if (wanted <= committed) return true;
    wanted = roundUp(wanted, step);
    if (wanted > limit || mprotect(origin + committed, wanted - committed, PROT_READ | PROT_WRITE)) return false;
    if (mprotect(owners, ownersSize(wanted), PROT_READ | PROT_WRITE)) return false;
    // The quarantine makes a busy program touch many pages, but a small test should not pay for big ones.
    if (committed >= hugePagesFrom) adviseHugePages(origin[committed .. wanted]);
    committed = wanted;
    return true;
}

@("a span owns exactly its pages, and grows only into free ones") unittest
{
    Span first, second;
    auto start = placeSpan(&first, 2), next = placeSpan(&second, 3);
    scope (exit) removeSpan(&first);
    assert(spanAt(start) is &first && spanAt(start + 2 * gcPageSize - 1) is &first);
    assert(next is start + 2 * gcPageSize && spanAt(next) is &second);
    assert(!inArena(&first) && !spanAt(&first));
    assert(roomAfter(&first, 1) == 0);

    removeSpan(&second);
    assert(!spanAt(next) && roomAfter(&first, 3) == 3);
    assert(growSpan(&first, 1) && spanAt(next) is &first && !spanAt(next + gcPageSize));
    *cast(ubyte*) next = 1;
}

@("refuses more than it has reserved") unittest
{
    Span span;
    assert(!placeSpan(&span, size_t.max / gcPageSize / 2));
}
