/// The options that reach the test process, through its environment.
module dubsan.support.settings;

import core.stdc.stdlib : getenv;
import core.stdc.string : strcmp;

nothrow @nogc:

/// Whether `--gc stock` was given.
bool stockCollector() @trusted
{
    return isSetTo("DUB_SANITIZE_GC", "stock");
}

/// Whether leaks are checked, which `--no-leaks` turns off.
bool leaksWanted() @trusted
{
    return !isSetTo("DUB_SANITIZE_LEAKS", "0");
}

/// Whether to look for the descriptors, threads and children that a test leaves.
bool leftoversWanted() @trusted
{
    return isSetTo("DUB_SANITIZE_LEFTOVERS", "1");
}

private bool isSetTo(const(char)* name, const(char)* value)
{
    const found = getenv(name);
    return found !is null && strcmp(found, value) == 0;
}
