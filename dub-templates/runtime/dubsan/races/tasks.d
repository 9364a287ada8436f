/**
 * `std.parallelism` says that a task is done with atomics that are precompiled, and that Valgrind never sees.
 *
 * The three helpers that it does so through are templates, which we override. The build links
 * the toolchain's own `std/parallelism.d` again, unoptimised, because Phobos's copy has them inlined.
 */
module dubsan.races.tasks;

import core.atomic : atomicLoad, atomicStore, cas;
import dubsan.races.detector;
import dubsan.races.schedule.pools : noteSeeking, noteStatusSet, stopSubmitting;
static import std.parallelism;

private struct Spelling(string symbol) {}

/// The instance is made inside `is`, so that no copy of it lands in our object. GNU ld would take that copy and one
/// from a later archive for two definitions of a symbol that `--defsym` has set.
private template symbolOf(string name, Status = ubyte)
{
    alias helper = __traits(getMember, std.parallelism, name);
    static if (is(Spelling!(helper!Status.mangleof) == Spelling!symbol, string symbol))
        enum symbolOf = symbol;
}

enum statusIsAnnotated = is(typeof(symbolOf!"atomicSetUbyte" ~ symbolOf!"atomicReadUbyte" ~ symbolOf!"atomicCasUbyte"));

static if (statusIsAnnotated):
nothrow @nogc:

pragma(mangle, "__override_" ~ symbolOf!"atomicSetUbyte")
void setStatus(ref shared ubyte status, ubyte value)
{
    noteStatusSet(value);
    release(tagOf(status));
    unseen({ atomicStore(status, value == done ? doneUnheard : value); });
}

pragma(mangle, "__override_" ~ symbolOf!"atomicReadUbyte")
ubyte readStatus(ref shared ubyte status)
{
    const tag = tagOf(status);
    stopSubmitting();
    ubyte value;
    unseen({ value = atomicLoad(status); });
    acquire(tag);
    if (value != doneUnheard) return value;
    unseen({ cas(&status, doneUnheard, done); });
    return done;
}

/// A worker reads its pool's status each time before it looks for a task.
pragma(mangle, "__override_" ~ symbolOf!("atomicReadUbyte", __traits(getMember, std.parallelism.TaskPool, "PoolState")))
ubyte readPoolStatus(ref shared ubyte status)
{
    noteSeeking(tagOf(status));
    ubyte value;
    unseen({ value = atomicLoad(status); });
    return value;
}

pragma(mangle, "__override_" ~ symbolOf!"atomicCasUbyte")
bool swapStatus(ref shared ubyte status, ubyte expected, ubyte value)
{
    const tag = tagOf(status);
    stopSubmitting();
    release(tag);
    bool swapped;
    unseen({ swapped = cas(&status, expected, value); });
    acquire(tag);
    return swapped;
}

private:

/// A scoped task's destructor looks at its status with a plain read, which orders nothing, and forces the task unless
/// that says `done`. So the status says otherwise until it has been read in a way that we see.
enum ubyte done = __traits(getMember, std.parallelism, "TaskStatus").done, doneUnheard = 0x80 | done;

const(void)* tagOf(return ref shared ubyte status)
{
    exempt((cast(ubyte*) &status)[0 .. 1]);
    return cast(void*) &status;
}
