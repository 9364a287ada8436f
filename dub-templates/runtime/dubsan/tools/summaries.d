/// Counts a sanitizer's reports, so that one which never reached its file cannot become a pass.
module dubsan.tools.summaries;

import core.atomic : atomicLoad, atomicOp;

nothrow @nogc:

/// How many reports the sanitizer has made in this process. Needs its `print_summary` option left on.
size_t summaryCount() @safe
{
    return atomicLoad(count);
}

/// Called at the end of each report, to add to it.
__gshared void function() beforeSummary;

/// The sanitizer calls this at the end of each report, in place of printing its `SUMMARY:` line.
export extern (C) void __sanitizer_report_error_summary(const(char)* summary)
{
    if (beforeSummary)
        beforeSummary();
    atomicOp!"+="(count, 1);
}

private shared size_t count;
