/**
 * The root of the runtime. The build compiles exactly the modules that this one imports, directly or not, for the
 * version flags that it passes. An import inside a function does not count.
 */
module dubsan.all;

import checker = dubsan.checkers;
import dubsan.platform.lost_settings : recoverLostSettings;
import dubsan.platform.valgrind_restart : restartUnderValgrind;
import dubsan.runner.start : startRunner;
static import dubsan.runner.takeover, dubsan.runner.thrown;

version (D_BetterC) {} else import dubsan.druntime.finalizer_errors : watchFinalizerErrors;

/// The first of our code to run, before druntime starts.
pragma(crt_constructor) extern (C) void dubsan_start() nothrow @nogc
{
    version (DubSan_none) {} else recoverLostSettings();
    restartUnderValgrind();
    startRunner();
    checker.start();
    version (D_BetterC) {} else watchFinalizerErrors();
}
