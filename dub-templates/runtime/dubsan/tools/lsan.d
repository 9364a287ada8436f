/// LeakSanitizer, as part of ASan.
module dubsan.tools.lsan;

import dubsan.tools.summaries : beforeSummary, summaryCount;
public import dubsan.support.depot : Depot, Trace;

nothrow @nogc:

alias reportCount = summaryCount;

/// Tells `born` of every block that `malloc` and its kin return, and `freed` of every one given back.
void watchMalloc(alias born, alias freed)()
{
    static extern (C) void onMalloc(const void* block, size_t size) { born(block, size); }
    static extern (C) void onFree(const void* block) { freed(block); }

    __sanitizer_install_malloc_and_free_hooks(&onMalloc, &onFree);
}

/// The tool's own check at exit knows nothing of the GC heap. `__lsan_is_turned_off` keeps it from running.
void takeOverExitCheck() {}

/// Adds to the report of a bad access.
__gshared void function() extendErrorReport;

/// Reports the blocks that neither `pins` nor the tool's own roots lead to. `addStacks` ends any report.
void scanForLeaks(const void[] pins, void function() nothrow @nogc addStacks)
{
    extendLeakReport = addStacks;
    scope (exit) extendLeakReport = null;
    __lsan_register_root_region(pins.ptr, pins.length);
    scanning = true;
    __lsan_do_recoverable_leak_check();
    scanning = false;
    __lsan_unregister_root_region(pins.ptr, pins.length);
}

/// A sanitizer never sees our own reads.
void mute() {}
void unmute() {} /// ditto

/// The program's own could turn every check off.
export extern (C) int __override___lsan_is_turned_off() { return !scanning; }

pragma(crt_constructor) extern (C) void dubsan_extend_reports() { beforeSummary = &extendReport; }

private:

__gshared bool scanning;

/// Thread-local, as another thread may report a bad access meanwhile.
void function() extendLeakReport;

void extendReport()
{
    if (auto extend = extendLeakReport ? extendLeakReport : extendErrorReport) extend();
}

extern (C)
{
    int __sanitizer_install_malloc_and_free_hooks(void function(const void*, size_t), void function(const void*));
    void __lsan_register_root_region(const void*, size_t);
    void __lsan_unregister_root_region(const void*, size_t);
    int __lsan_do_recoverable_leak_check();
}
