/// The hooks that `address`, `leak` and `memcheck` give the test runner. They differ only in their `tool`.
module dubsan.heap.facade;

import dubsan.heap.leaks.check;
import dubsan.heap.tool : hasFakeStacks, seesAccesses;
public import dubsan.heap.tool : reportCount;

static if (hasFakeStacks) import dubsan.heap.stacks.room : enlargeStacks;
static if (hasFakeStacks) static import dubsan.heap.traces.cycles;

version (D_BetterC) {} else
{
    import dubsan.heap.gc.roots : dubsan_check_ranges;
    import dubsan.heap.gc.startup;
    static if (seesAccesses) static import dubsan.heap.checked.describe;

    alias verify = verifyHooks;
}

alias afterFork = claimLeakChecks;

void checkLeaks(bool thorough)
{
    // Now, or a range that this test left behind would be charged to whichever test collects next.
    version (D_BetterC) {} else dubsan_check_ranges();
    findLeaks(thorough);
}

pragma(crt_constructor) extern (C) void dubsan_heap_start() nothrow @nogc
{
    static if (hasFakeStacks) enlargeStacks();
    startLeakChecks();
    version (D_BetterC) {} else installHooks();
}
