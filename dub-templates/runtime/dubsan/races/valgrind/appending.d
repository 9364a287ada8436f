/**
 * Two threads may each append to a slice of their own that starts in the same block, such as copies of one string.
 * Older druntimes keep the block's used length inside it, and test that without a lock. It is no data of the user's.
 */
module dubsan.races.valgrind.appending;

// Later ones leave that length to the collector, which is hidden.
static if (__VERSION__ < 2111):

import core.memory : GC;
import dubsan.druntime.internals : isMultiThreaded;
import dubsan.druntime.pages : gcPageSize;
import dubsan.platform.hook : original;
import dubsan.races.detector;

extern (C) void[] __wrap__d_arrayappendcTX(void* type, void[]* slice, size_t count)
{
    if (isMultiThreaded && slice.ptr)
    {
        const block = GC.query(slice.ptr);
        if (block.attr & GC.BlkAttr.APPENDABLE) exempt(usedLengthIn(block));
    }
    return (cast(typeof(&__wrap__d_arrayappendcTX)) &original!__wrap__d_arrayappendcTX)(type, slice, count);
}

/// As druntime's `__setArrayAllocLength` lays a block out.
private const(void)[] usedLengthIn(const GC.BlkInfo block)
{
    if (block.size >= gcPageSize) return block.base[0 .. size_t.sizeof];
    const end = block.size - (block.attr & GC.BlkAttr.STRUCTFINAL ? size_t.sizeof : 0);
    return block.base[end - (block.size <= 256 ? 1 : 2) .. end];
}
