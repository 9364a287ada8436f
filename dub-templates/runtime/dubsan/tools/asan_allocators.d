/**
 * Poisons and unpoisons memory for the allocators of `std.experimental.allocator`, as `overlay/allocators.d` asks.
 *
 * ASan's own functions for this overwrite any mark. These leave red zones and freed memory alone, so an allocator whose
 * store has been freed does not bring it back to life.
 */
module dubsan.tools.asan_allocators;

import core.volatile : volatileLoad, volatileStore;
import dubsan.tools.asan;

nothrow @nogc:

/// A granule that the memory shares with something else stays open.
extern (C) void dubsan_poison(void* start, size_t size)
{
    auto end = start + size;
    auto stop = replace(shadowOf(start + granule - 1), shadowOf(end), Mark.open, Mark.poisoned);
    if (stop is shadowOf(end) && size >= endInGranule(end) && isPartial(*stop) && *stop <= endInGranule(end))
        *stop = Mark.poisoned;
}

extern (C) void dubsan_unpoison(void* start, size_t size)
{
    if (!size) return;
    auto end = start + size;
    auto stop = replace(shadowOf(start), shadowOf(end), Mark.poisoned, Mark.open);
    if (stop !is shadowOf(end) || !endInGranule(end)) return;
    if (*stop == Mark.poisoned || isPartial(*stop) && *stop < endInGranule(end)) *stop = endInGranule(end);
}

private:

ubyte endInGranule(const void* end) { return cast(size_t) end % granule; }

/// Whether `mark` counts the bytes that are open at the start of its granule.
bool isPartial(ubyte mark) { return mark && mark < granule; }

/// Replaces `old` and partial marks with `fresh`, up to `end` or the first mark that is none of these. Returns where
/// it stopped.
ubyte* replace(ubyte* shadow, ubyte* end, Mark old, Mark fresh)
{
    while (shadow < end)
    {
        const eight = end - shadow >= 8 ? volatileLoad(cast(ulong*) shadow) : 1;
        if (eight == old * everyByte) volatileStore(cast(ulong*) shadow, fresh * everyByte);
        if (eight == old * everyByte || eight == fresh * everyByte) shadow += 8;
        else if (*shadow == old || *shadow == fresh || isPartial(*shadow)) volatileStore(shadow++, fresh);
        else break;
    }
    return shadow;
}
