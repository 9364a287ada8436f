/// `--stress` and `--seed`, and the random numbers that follow from a seed.
module dubsan.support.stress;

import core.stdc.stdlib : getenv, strtoull;
import dubsan.support.text;

nothrow @nogc:

/// How hard to provoke collections and thread schedules.
enum Stress { off, normal, hard }

/// Reads the environment, so call it before the program can change that. A run without the command has none.
Stress chosenStress()
{
    const name = getenv("DUB_SANITIZE_STRESS").text;
    return name == "hard" ? Stress.hard : name == "normal" ? Stress.normal : Stress.off;
}

/// ditto
ulong chosenSeed()
{
    const digits = getenv("DUB_SANITIZE_SEED");
    return digits ? strtoull(digits, null, 10) : 0;
}

/// One run of one test.
struct Attempt
{
    uint schedule; /// 0 at first, and higher when the command runs the test again for other choices
    bool usedThreads; /// set by the race checkers once a second thread has done anything
}

/// The current one.
__gshared Attempt attempt;

/// The SplitMix64 generator, for which any state is a good seed.
struct Random
{
    ulong state;

nothrow @nogc:
    ulong next()
    {
        auto mixed = state += 0x9E37_79B9_7F4A_7C15;
        mixed = (mixed ^ mixed >> 30) * 0xBF58_476D_1CE4_E5B9;
        mixed = (mixed ^ mixed >> 27) * 0x94D0_49BB_1331_11EB;
        return mixed ^ mixed >> 31;
    }

    /// A number from 0 up to, but not including, `limit`.
    ulong below(ulong limit) { return next() % limit; }
}
