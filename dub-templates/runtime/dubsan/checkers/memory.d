/// The hooks that `address`, `leak` and `memcheck` give the test runner. They differ only in their tool.
module dubsan.checkers.memory;

import dubsan.leaks.check;
import dubsan.tools.memory : hasFakeStacks;
public import dubsan.checkers.none : beginTest;
public import dubsan.tools.memory : reportCount;

static if (hasFakeStacks) import dubsan.tools.asan_stacks : enlargeStacks;

version (D_BetterC) public import dubsan.checkers.none : verify;
else
{
    import dubsan.gc.roots.scan : dubsan_check_ranges;
    import dubsan.checkers.gc_hooks;

    alias verify = verifyHooks;
}

alias afterFork = claimLeakChecks;

void checkLeaks(bool thorough)
{
    // Now, or a range that this test left behind would be charged to whichever test collects next.
    version (D_BetterC) {} else dubsan_check_ranges();
    findLeaks(thorough);
}

void start() nothrow @nogc
{
    static if (hasFakeStacks) enlargeStacks();
    startLeakChecks();
    version (D_BetterC) {} else installHooks();
}
