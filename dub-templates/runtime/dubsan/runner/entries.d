/**
 * Records which unittests a package's own runner enters. Its exit status alone cannot tell a pass from a run in
 * which no test ran.
 *
 * The list of tests is a file that every process maps, so a test also counts if a child of the runner enters it.
 */
module dubsan.runner.entries;

import core.stdc.stdlib : getenv;
import core.sys.posix.fcntl : O_RDWR, open;
import core.sys.posix.stdio : SEEK_END;
import core.sys.posix.sys.mman : MAP_FAILED, MAP_SHARED, mmap, PROT_READ, PROT_WRITE;
import core.sys.posix.unistd : close, lseek;
import dubsan.platform.detour;
import dubsan.platform.objects : addressOf;

/// Starts recording, if `DUB_SANITIZE_ENTRIES` names a list that exists by now.
void watchEntries() nothrow @nogc
{
    const path = getenv("DUB_SANITIZE_ENTRIES");
    const file = path && !rows.length ? open(path, O_RDWR) : -1;
    if (file < 0) return;
    const size = cast(size_t) lseek(file, 0, SEEK_END);
    auto mapped = mmap(null, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (mapped is MAP_FAILED) return;
    rows = (cast(Row*) mapped)[0 .. size / Row.sizeof];
    program = addressOf(0, 0);
    foreach (ref row; rows)
        if (!divertToObserver(program + row.offset, &dubsan_on_entry)) row.state = EntryState.unwatchable;
}

private:

enum EntryState : ubyte { notEntered, entered, unwatchable }

/// One unittest, as the command writes it. The rows are in order of `offset`.
struct Row
{
    ulong offset;
    Prologue prologue;
    EntryState state;
}

__gshared Row[] rows;
__gshared void* program;

extern (C) void dubsan_on_entry(void* afterPrologue)
{
    auto test = afterPrologue - Prologue.sizeof;
    auto rest = rows;
    while (rest.length > 1) rest = test - program < rest[$ / 2].offset ? rest[0 .. $ / 2] : rest[$ / 2 .. $];
    rest[0].state = EntryState.entered;
    writeCode(test, rest[0].prologue);
    (cast(void function()) test)();
}
