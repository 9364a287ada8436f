/// Takes control between the module constructors and the first test.
module dubsan.runner.takeover;

import dubsan.platform.glibc : eraseStaleReferences;
import dubsan.runner.debugging;
import dubsan.runner.server : serve;
import dubsan.runner.start : serving;
import dubsan.runner.worker : NextStep;

version (D_BetterC)
{
    // There is no druntime to hook, so the link wraps `main`.
    extern (C) int __real_main(int, char**, char**);

    extern (C) int __wrap_main(int count, char** arguments, char** environment)
    {
        if (auto test = debuggedTest) return callAlone(test);
        eraseStaleReferences();
        return serving && serve(false) == NextStep.shutDown ? 0 : __real_main(count, arguments, environment);
    }
}
else:

import core.runtime : Runtime, UnitTestResult;
import dubsan.platform.objects : locationOf;
import dubsan.runner.channel : send;
import dubsan.runner.unit_threaded : divertUnitThreaded;

/// The entry point of a program that is built for the tests in its main file. Its own `main` must not run,
/// and an `extern (C)` one would not start druntime.
extern (C) int dubsan_tests_only(int count, char** arguments)
{
    static extern (C) int nothing(char[][]) { return 0; }
    return _d_run_main(count, arguments, &nothing);
}

private:

extern (C) int _d_run_main(int, char**, int function(char[][]));

__gshared UnitTestResult function() ownTester;

// Thread-local constructors run after every `shared static this`, where other runners install themselves.
static this()
{
    __gshared bool installed;
    if (installed || !serving && !debuggedTest) return;
    installed = true;
    ownTester = Runtime.extendedModuleUnitTester;
    Runtime.extendedModuleUnitTester = &runTests;
}

UnitTestResult runTests()
{
    const waitsForMain = !ownTester && Runtime.moduleUnitTester && divertUnitThreaded(&takeOver, serving);
    if (!waitsForMain && !takeOver()) return UnitTestResult(0, 0, false, false);
    Runtime.extendedModuleUnitTester = ownTester;
    return runModuleUnitTests();
}

/// Runs tests as the command asks. Returns whether the package is to run them its own way instead.
bool takeOver()
{
    import core.internal.parseoptions : rt_configOption;

    if (auto test = debuggedTest)
    {
        callAlone(test);
        return false;
    }
    foreach (info; ModuleInfo)
        if (info && info.unitTest)
        {
            const place = locationOf(info.unitTest);
            send("module", info.name, place.object, place.path, place.offset);
        }
    const testsInMain = rt_configOption("testmode", null, false) == "run-main";
    eraseStaleReferences(); // or the frames under every test would keep the constructors' blocks alive
    return serve(ownTester || Runtime.moduleUnitTester || testsInMain) == NextStep.runOwnWay;
}

extern (C) UnitTestResult runModuleUnitTests();
