/// Runs one test without the command and with no fork, for a debugger to follow.
module dubsan.runner.debugging;

import core.stdc.stdlib : getenv, strtoull;
import dubsan.platform.objects : addressOf;
import dubsan.runner.code : invoke, Test;

/// The test that `DUB_SANITIZE_DEBUG` names by object and offset, or null.
Test debuggedTest()
{
    const(char)* place = getenv("DUB_SANITIZE_DEBUG");
    if (!place) return null;
    const object = cast(size_t) strtoull(place, &place, 10);
    return cast(Test) addressOf(object, cast(size_t) strtoull(place, null, 10));
}

/// Returns an exit status. What the test throws is left for druntime to print.
int callAlone(Test test)
{
    test.invoke();
    return 0;
}
