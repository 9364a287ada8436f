/// The requests of `dubsan.races.detector`, and the rest of ThreadSanitizer's interface that we use.
module dubsan.races.detector.tsan;

import dubsan.races.detector.tsan_stack : withInnermostFrames;

version (LDC) public import ldc.intrinsics : returnAddress = llvm_returnaddress;
else public import gcc.builtins : returnAddress = __builtin_return_address;

nothrow @nogc:

extern (C)
{
    pragma(mangle, "__tsan_release") void release(const void* tag);
    pragma(mangle, "__tsan_acquire") void acquire(const void* tag);

    void AnnotateIgnoreSyncBegin(const(char)* file, int line);
    void AnnotateIgnoreSyncEnd(const(char)* file, int line);

    /// TSan keeps a call stack of its own for each thread, made of the addresses that instrumented code gives it.
    pragma(mangle, "__tsan_func_entry") void pushFrame(const void* returnAddress);
    /// ditto
    pragma(mangle, "__tsan_func_exit") void popFrame();
}

/// Only the interface for Java's collector can reset memory that `malloc` did not give out.
void forget(const void[] memory)
{
    enum size_t word = 8;
    const start = cast(size_t) memory.ptr & -word, end = (cast(size_t) memory.ptr + memory.length + word - 1) & -word;
    __tsan_java_free(start, end - start); // drops the state of mutexes and atomics
    withInnermostFrames({ __tsan_java_alloc(start, end - start); }); // drops the accesses, and keeps the stack
}

/// TSan knows the atomics that it sees for what they are.
void exempt(const void[])
{
}

void watchThisThread(bool watched)
{
    watched ? __tsan_ignore_thread_end() : __tsan_ignore_thread_begin();
}

private extern (C)
{
    void __tsan_ignore_thread_begin();
    void __tsan_ignore_thread_end();
    void __tsan_java_alloc(size_t start, size_t size);
    void __tsan_java_free(size_t start, size_t size);
}
