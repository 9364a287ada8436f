/// The hooks that `address`, `leak` and `memcheck` give `dubsan.runner`. They differ only in their tool.
module dubsan.checkers.memory;

import dubsan.leaks.check;
import dubsan.tools.memory : hasFakeStacks, seesAccesses;
public import dubsan.tools.memory : reportCount;

version (DubSan_address) import dubsan.tools.asan_allocators, dubsan.tools.asan_thread_locals;
static if (hasFakeStacks) import dubsan.tools.asan_stacks : enlargeStacks;

version (D_BetterC) private enum hasCheckedCollector = false;
else private enum hasCheckedCollector = seesAccesses;

static if (hasCheckedCollector)
{
    import dubsan.stress;

    alias beginTest = beginStress;
}
else public import dubsan.checkers.none : beginTest;

version (D_BetterC) public import dubsan.checkers.none : verify;
else
{
    import dubsan.checkers.gc_hooks;
    import dubsan.gc.roots.scan : dubsan_check_ranges;

    void verify(scope void delegate(const(char)[]) nothrow @nogc unchecked)
    {
        verifyHooks(unchecked);
        static if (hasCheckedCollector) startStress(unchecked);
    }
}

alias afterFork = claimLeakChecks;

void checkLeaks(bool thorough)
{
    static if (hasCheckedCollector) endStress();
    // Now, or a range that this test left behind would be charged to whichever test collects next.
    version (D_BetterC) {} else dubsan_check_ranges();
    findLeaks(thorough);
}

void start() nothrow @nogc
{
    static if (hasFakeStacks) enlargeStacks();
    version (DubSan_address) guardThreadLocals();
    startLeakChecks();
    static if (hasCheckedCollector) prepareStress();
    version (D_BetterC) {} else installHooks();
}
