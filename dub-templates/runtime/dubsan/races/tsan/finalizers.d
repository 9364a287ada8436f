/**
 * Tells a finalizer's races from its clean-up.
 *
 * A finalizer runs on whichever thread collects, and no edge leads there from its object's last user. Nobody can
 * still reach what only the object held, so those accesses are in order all the same. What others can reach is a
 * race: variables, stacks and live GC blocks. TSan cannot say who holds a `malloc` block, so that counts as the
 * object's own.
 */
module dubsan.races.tsan.finalizers;

import core.gc.gcinterface : GC;
import core.internal.gc.impl.conservative.gc : ConservativeGC;
import core.stdc.string : strcmp;
import dubsan.platform.hook : original;
import dubsan.races.detector : hide, reveal;
import dubsan.races.detector.tsan;

nothrow @nogc:

/// Call when `block` is handed out: what came before an object was made came before it is finalized.
void orderBeforeFinalizer(const void* block)
{
    release(birthOf(block));
}

void beginFinalizer(const void[] block, GC collector)
{
    forget(block);
    acquire(birthOf(block.ptr));
    pushFrame(marker);
    sweeper = collector;
}

void endFinalizer()
{
    sweeper = null;
    popFrame();
}

// The commonest clean-up goes unchecked from the start: TSan takes long over each report, even one that is dropped.
extern (C) void __wrap_free(void* memory) { cleanUp!__wrap_free(memory); }
extern (C) int __wrap_pthread_mutex_destroy(void* mutex) { return cleanUp!__wrap_pthread_mutex_destroy(mutex); }

/// TSan's `OnReport`, which it asks before each report. Returns whether to drop it.
pragma(mangle, "_ZN6__tsan8OnReportEPKNS_10ReportDescEb") export extern (C) bool onReport(void* report, bool suppressed)
{
    if (suppressed || sweeper is null)
        return suppressed;
    Access now, earlier;
    if (!isRace(report) || !now.read(report, 0) || !earlier.read(report, 1))
        return false;
    // The collector's lock lets only one finalizer run at a time.
    return earlier.inFinalizer || !(isStatic(now.address) || isOnThread(report) || isLive(now.address));
}

private:

/// The collector whose finalizer this thread is running.
GC sweeper;

auto cleanUp(alias wrapper)(void* resource)
{
    if (sweeper is null)
        return original!wrapper(resource);
    hide();
    scope (exit) reveal();
    return original!wrapper(resource);
}

/// The frame by which a finalizer's stack is known.
const(void)* marker()
{
    return cast(void*) &beginFinalizer + 1;
}

/// Blocks share a bounded number of tags, since TSan keeps a clock for each.
const(void)* birthOf(const void* block)
{
    __gshared size_t[4093] tags;
    return &tags[cast(size_t) block / 16 % $];
}

struct Access
{
    void* address;
    void*[128] stack;

nothrow @nogc:
    bool read(void* report, size_t index)
    {
        int unused;
        return __tsan_get_report_mop(report, index, &unused, &address, &unused, &unused, &unused,
            stack.ptr, stack.length) != 0;
    }

    bool inFinalizer() const
    {
        foreach (frame; stack)
            if (frame is marker || frame is marker - 1)
                return true;
        return false;
    }
}

struct Summary
{
    const(char)* kind;
    int accesses, locations;
}

Summary summaryOf(void* report) @trusted
{
    Summary it;
    int unused;
    void* sleep;
    __tsan_get_report_data(report, &it.kind, &unused, &unused, &it.accesses, &it.locations,
        &unused, &unused, &unused, &sleep, 1);
    return it;
}

bool isRace(void* report)
{
    const it = summaryOf(report);
    return strcmp(it.kind, "data-race") == 0 && it.accesses >= 2;
}

bool isStatic(const void* address)
{
    char[1] path;
    void* offset;
    return __sanitizer_get_module_and_offset_for_pc(address, path.ptr, path.length, &offset) != 0;
}

bool isOnThread(void* report)
{
    if (summaryOf(report).locations == 0)
        return false;
    const(char)* kind;
    void* address, stack;
    size_t extent;
    int unused;
    __tsan_get_report_loc(report, 0, &kind, &address, &extent, &extent, &unused, &unused, &unused, &stack, 1);
    return strcmp(kind, "stack") == 0 || strcmp(kind, "tls") == 0;
}

/// The marks of a collection last until its sweep is over.
bool isLive(void* address)
{
    enum marked = 1;
    auto stock = cast(ConservativeGC) sweeper;
    return stock && (cast(int delegate(void*) nothrow @nogc) &stock.gcx.isMarked)(address) == marked;
}

extern (C):

int __sanitizer_get_module_and_offset_for_pc(const void* address, char* path, size_t length, void** offset);
int __tsan_get_report_data(void* report, const(char)** kind, int* count, int* stacks, int* accesses, int* locations,
    int* mutexes, int* threads, int* threadIds, void** sleepStack, size_t depth);
int __tsan_get_report_mop(void* report, size_t index, int* thread, void** address, int* size, int* write, int* atomic,
    void** stack, size_t depth);
int __tsan_get_report_loc(void* report, size_t index, const(char)** kind, void** address, size_t* start, size_t* size,
    int* thread, int* fd, int* suppressable, void** stack, size_t depth);
