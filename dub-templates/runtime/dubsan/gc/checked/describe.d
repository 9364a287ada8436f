/// Adds what ASan does not know to its report of a bad access: which GC block it was, and that block's history.
module dubsan.gc.checked.describe;

import dubsan.druntime.pages : gcPageSize;
import dubsan.tools.memory;

static if (hasFakeStacks):

import dubsan.gc.checked.block;
import dubsan.gc.checked.condemned;
import dubsan.gc.checked.finalizers;
import dubsan.gc.checked.heap : histories;
import dubsan.tools.report;

nothrow @nogc:

void describeBlocksInReports() { extendErrorReport = &describe; }

private:

/// In ASan's own words for its heap, so that one parser reads both.
void describe()
{
    const place = __asan_get_report_address();
    auto block = nearestTo(place);
    if (!block && !reportReason) return;
    const report = Report.current;
    if (reportReason) report.print("%s.\n", reportReason);
    if (!block) return;
    const start = block.start, end = start + block.open;
    const side = place < start ? "before" : place < end ? "inside of" : "after";
    const distance = place < start ? start - place : place < end ? place - start : place - end;
    report.print("%p is located %zd bytes %s %zu-byte region [%p,%p)\n", place, distance, side.ptr, block.open, start, end);
    if (block.loss)
    {
        report.print("freed by %s here:\n", "a trial collection".ptr);
        report.printStack(histories[lossOf(block).noticedAt]);
        describeHideout(report, block);
    }
    else if (isFenced(block) && !reportReason) describeFinalizedObject(report);
    else if (!block.alive)
    {
        report.print("freed by %s here:\n", block.state == State.freed ? "GC.free".ptr : "a collection".ptr);
        report.printStack(histories[block.death]);
    }
    report.print("%sallocated by the GC here:\n", block.alive ? "".ptr : "previously ".ptr);
    report.printStack(histories[block.birth]);
}

/// Between two blocks, the one whose open part is nearer; a live one if they tie.
Block* nearestTo(const void* place)
{
    Block* nearest;
    size_t least = size_t.max;
    for (const(void)* probe = place - gcPageSize; probe <= place + gcPageSize; probe += 16)
    {
        auto block = slotAt(probe);
        if (!block) continue;
        const end = block.start + block.open;
        const size_t gap = place < block.start ? block.start - place : place < end ? 0 : place - end + 1;
        const distance = 2 * gap + (!block.alive || block.loss);
        if (distance >= least) continue;
        least = distance;
        nearest = block;
    }
    return nearest;
}

extern (C) void* __asan_get_report_address();
