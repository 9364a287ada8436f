/// Helgrind's view of a D program, and DRD's, which answers the same requests.
module dubsan.checkers.valgrind_races;

public import dubsan.checkers.none : afterFork, checkLeaks;
public import dubsan.platform.valgrind : reportCount = errorCount;

version (D_BetterC) public import dubsan.checkers.none : beginTest, start, verify;
else:

import dubsan.platform.hook : redirect;
static import dubsan.races.valgrind.once, dubsan.races.valgrind.semaphores, dubsan.races.valgrind.stacks,
    dubsan.races.valgrind.threads, dubsan.races.valgrind.world;
static import dubsan.races.hooks, dubsan.races.valgrind.appending, dubsan.races.valgrind.atomics;

public import dubsan.races.hooks : beginTest, verify;

/// Only Valgrind looks for this function, so the linker would drop it.
private __gshared const(void)* onceWrapper;

void start() nothrow @nogc
{
    with (dubsan.races.valgrind) redirect!(appending, semaphores, stacks, threads, world);
    onceWrapper = &dubsan.races.valgrind.once.wrapInitOnce;
    dubsan.races.hooks.install();
}
