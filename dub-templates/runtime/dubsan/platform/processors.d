/// Lets one piece of code believe in more processors than the process may use.
module dubsan.platform.processors;

import core.bitop : popcnt;
import dubsan.platform.hook : original, redirect;

nothrow @nogc:

/// Runs `count`, during which `sched_getaffinity` names at least `least` processors. Call before any thread starts.
void withProcessors(uint least, scope void delegate() nothrow @nogc count)
{
    redirect!(dubsan.platform.processors);
    pretended = least;
    count();
    pretended = 0;
}

extern (C) int __wrap_sched_getaffinity(int process, size_t size, ubyte* set)
{
    const error = original!__wrap_sched_getaffinity(process, size, set);
    if (error || !pretended) return error;
    uint named;
    foreach (eight; set[0 .. size]) named += popcnt(uint(eight));
    for (uint processor; named < pretended && processor / 8 < size; processor++)
    {
        const bit = 1 << processor % 8;
        named += !(set[processor / 8] & bit);
        set[processor / 8] |= bit;
    }
    return 0;
}

private __gshared uint pretended;
