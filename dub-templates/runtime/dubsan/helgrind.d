/// Helgrind's view of a D program.
module dubsan.helgrind;

public import dubsan.common.request : reportCount = errorCount;

version (D_BetterC) {}
else:

import dubsan.common.hook : redirect;
static import dubsan.grind.once, dubsan.grind.semaphores, dubsan.grind.stacks, dubsan.grind.threads, dubsan.grind.world;
static import dubsan.races.hooks;

public import dubsan.races.hooks : verify;

/// Only Valgrind looks for this function, so the linker would drop it.
private __gshared const(void)* kept;

pragma(crt_constructor) extern (C) void dubsan_helgrind_start() nothrow @nogc
{
    redirect!(dubsan.grind.semaphores, dubsan.grind.stacks, dubsan.grind.threads, dubsan.grind.world);
    kept = &dubsan.grind.once.wrapInitOnce;
    dubsan.races.hooks.install();
}
