/// Adds what ASan does not know to its report of a bad access: which GC block it was, and that block's history.
module dubsan.heap.checked.describe;

import dubsan.heap.tool;

static if (hasFakeStacks):

import core.stdc.stdio : snprintf;
import core.sys.posix.sys.stat : fstat, stat, stat_t;
import core.sys.posix.unistd : readlink, write;
import dubsan.common.summaries : beforeSummary;
import dubsan.core.code : placeOf;
import dubsan.heap.checked.arena : slotAt;
import dubsan.heap.checked.block;
import dubsan.heap.checked.trace : framesOf;
import dubsan.heap.support.mapped : pageSize;

nothrow @nogc:

void describeBlocksInReports() { beforeSummary = &describe; }

private:

/// In ASan's own words for its heap, so that one parser reads both.
void describe()
{
    const place = __asan_get_report_address();
    auto block = nearestTo(place);
    if (!block && !occasion) return;
    const report = reportFile();
    if (occasion) print(report, "%s.\n", occasion);
    if (!block) return;
    const start = block.start, end = start + block.open;
    const side = place < start ? "before" : place < end ? "inside of" : "after";
    const distance = place < start ? start - place : place < end ? place - start : place - end;
    print(report, "%p is located %zd bytes %s %zu-byte region [%p,%p)\n", place, distance, side.ptr, block.open, start, end);
    if (!block.alive)
    {
        print(report, "freed by %s here:\n", block.state == State.freed ? "GC.free".ptr : "a collection".ptr);
        printTrace(report, block.death);
    }
    print(report, "%sallocated by the GC here:\n", block.alive ? "".ptr : "previously ".ptr);
    printTrace(report, block.birth);
}

/// Between two blocks, the one whose open part is nearer; a live one if they tie.
Block* nearestTo(const void* place)
{
    Block* nearest;
    size_t least = size_t.max;
    for (const(void)* probe = place - pageSize; probe <= place + pageSize; probe += 16)
    {
        auto block = slotAt(probe);
        if (!block) continue;
        const end = block.start + block.open;
        const size_t gap = place < block.start ? block.start - place : place < end ? 0 : place - end + 1;
        const distance = 2 * gap + !block.alive;
        if (distance >= least) continue;
        least = distance;
        nearest = block;
    }
    return nearest;
}

void printTrace(int report, uint trace)
{
    __gshared char[4096] program = 0;
    readlink("/proc/self/exe", program.ptr, program.length - 1);
    foreach (i, address; framesOf(trace))
    {
        const call = placeOf(cast(void*) address - 1);
        print(report, "    #%zu %p (%s+0x%zx)\n", i, address - 1, call.path.length ? call.path.ptr : program.ptr, call.offset);
    }
    print(report, "%s", "\n".ptr);
}

void print(Args...)(int report, const char* format, Args args)
{
    __gshared char[8192] line = 0; // ASan makes one report at a time
    const size_t length = snprintf(line.ptr, line.length, format, args);
    write(report, line.ptr, length < line.length ? length : line.length - 1);
}

/// ASan's own descriptor: it does not append, so it would write over what came through another.
int reportFile()
{
    enum standardError = 2, highest = 1 << 16;
    stat_t wanted, found;
    const path = __sanitizer_get_report_path();
    if (!path || stat(path, &wanted)) return standardError;
    foreach (file; 0 .. highest)
        if (!fstat(file, &found) && found.st_ino == wanted.st_ino && found.st_dev == wanted.st_dev) return file;
    return standardError;
}

extern (C) void* __asan_get_report_address();
extern (C) const(char)* __sanitizer_get_report_path();
