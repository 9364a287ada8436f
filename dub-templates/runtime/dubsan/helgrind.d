/// Helgrind's view of a D program.
module dubsan.helgrind;

public import dubsan.common.request : reportCount = errorCount;

version (D_BetterC) {}
else:

import dubsan.common.hook : redirect;
static import dubsan.grind.threads, dubsan.grind.world, dubsan.races.hooks;

public import dubsan.races.hooks : verify;

pragma(crt_constructor) extern (C) void dubsan_helgrind_start() nothrow @nogc
{
    redirect!(dubsan.grind.threads, dubsan.grind.world);
    dubsan.races.hooks.install();
}
