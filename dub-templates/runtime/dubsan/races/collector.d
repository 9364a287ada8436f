/// Keeps the collector out of the detector's sight. Left alone, its scans race with everything, and a block
/// that it hands to a second thread races with its own past. Nothing here orders two threads that allocate.
module dubsan.races.collector;

import core.gc.gcinterface : GC;
import dubsan.druntime.forwarder : Forwarder;
import dubsan.druntime.internals : isMultiThreaded;
import dubsan.druntime.stock_gc : postponeCollections, stock;
import dubsan.platform.hook : original;
import dubsan.races.detector;

version (DubSan_thread) import dubsan.races.tsan.finalizers;

alias Collector = Forwarder!Unseen;

/// A finalizer is the user's code, so it is checked although the collector calls it.
extern (C) void __wrap_rt_finalizeFromGC(void* block, size_t size, uint attributes, void* type)
{
    alias Throwing = extern (C) void function(void*, size_t, uint, void*);

    const paused = pauseHiding();
    scope (exit) resumeHiding(paused);
    version (DubSan_thread)
    {
        beginFinalizer(block[0 .. size], Collector.inner);
        scope (exit) endFinalizer();
    }
    (cast(Throwing) &original!__wrap_rt_finalizeFromGC)(block, size, attributes, type);
}

private:

extern (C) GC gc_getProxy() nothrow @nogc;

struct Unseen
{
static nothrow @nogc:
    alias leave = reveal;

    void enter()
    {
        hide();
        // Under helgrind and DRD a collection orders all threads, so one that nobody asked for comes late.
        version (DubSan_thread) {} else
            if (isMultiThreaded) postponeCollections(64 << 20);
    }

    /// Marking in other threads or in a child process would run while the detector is locked or cannot follow.
    void attach(GC inner)
    {
        import core.gc.config : config;
        import core.internal.gc.impl.conservative.gc : ConservativeGC;

        config.parallel = 0;
        // druntime destroys both at exit, without waiting for the threads that used them to be gone.
        const Object[2] collectors = [cast(Object) inner, cast(Object) gc_getProxy()];
        foreach (collector; collectors)
            exempt((cast(void*) collector)[0 .. typeid(collector).initializer.length]);
        stock = cast(ConservativeGC) inner;
        static if (__traits(compiles, stock.gcx.shouldFork))
            if (stock) stock.gcx.shouldFork = false;
    }

    /// What the first thread does alone is ordered before all that any other will do.
    alias watching = isMultiThreaded;

    void fresh(void[] memory, bool finalizable)
    {
        forget(memory);
        version (DubSan_thread)
            if (finalizable)
                orderBeforeFinalizer(memory.ptr);
    }
}
