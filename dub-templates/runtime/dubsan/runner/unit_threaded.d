/**
 * Takes over from unit-threaded at the moment when `main` hands it the tests. Whatever `main` sets up has then been
 * done, and the tests' attributes are the ones that unit-threaded itself has worked out.
 *
 * The layout here is that of `TestData` in unit-threaded's `runner/reflection.d`. The command checks each function
 * that we report against the binary, and lets unit-threaded run the suite whole if one is not a test's.
 */
module dubsan.runner.unit_threaded;

version (D_BetterC) {} else:

import core.stdc.stdlib : getenv, strtoull;
import dubsan.platform.detour;
import dubsan.platform.objects : addressOf, locationOf;
import dubsan.runner.channel : send;

/// Runs or serves the tests. Returns whether unit-threaded is to run them after all.
alias Takeover = bool function();

/// Has `takeover` called in place of unit-threaded's `runTests`, whose offset is in `DUB_SANITIZE_UNIT_THREADED`.
/// Returns false if there is none.
bool divertUnitThreaded(Takeover takeover, bool mayReport)
{
    const offset = getenv("DUB_SANITIZE_UNIT_THREADED");
    if (!offset) return false;
    original = cast(typeof(original)) addressOf(0, cast(size_t) strtoull(offset, null, 10));
    prologue = *cast(Prologue*) original;
    .takeover = takeover;
    .mayReport = mayReport;
    return divertTo(original, &runTests);
}

private:

__gshared typeof(&runTests) original;
__gshared Prologue prologue;
__gshared Takeover takeover;
__gshared bool mayReport;

/// What follows the one or two names with which a `TestData` starts.
struct Attributes
{
    void delegate() test;
    bool hidden, shouldFail, serial, builtin;
    string suffix;
    string[] tags;
    TypeInfo expectedException;
    int tries;
}

int runTests(string[] arguments, const(string)[] data)
{
    writeCode(original, prologue);
    if (mayReport)
    {
        send("unit-threaded", arguments.length);
        describe(data.ptr, data.length);
    }
    return takeover() ? original(arguments, data) : 0;
}

void describe(const(string)* next, size_t count)
{
    if (!count) return;
    // Newer versions put the module's name before the test's. In older ones this word is an empty suffix's length.
    const names = (cast(Attributes*)(next + 2)).test.funcptr ? 2 : 1;
    foreach (_; 0 .. count)
    {
        auto it = cast(Attributes*)(next + names);
        next = cast(string*)(it + 1);
        const place = locationOf(it.test.funcptr);
        if (place.object) return send("wrapper", 0, 0, 0, 0, 0, "");
        const expected = cast(TypeInfo_Class) it.expectedException;
        send("wrapper", place.offset, it.hidden, it.shouldFail, it.serial, it.tries, expected ? expected.name : "");
    }
}
