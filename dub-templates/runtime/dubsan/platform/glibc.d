/// What the runtime takes from the GNU C library beyond POSIX, and what it knows of that library's insides.
module dubsan.platform.glibc;

import core.stdc.stdio : stdout;
import core.stdc.string : memmove;
import core.sys.posix.pthread : pthread_attr_t, pthread_self;
import dubsan.platform.objects : LoadedObjects;

version (CRuntime_Glibc) {} else static assert(false, "the runtime has not been ported to this C library");

nothrow @nogc:

extern (C)
{
    int backtrace(void** frames, int size);
    void explicit_bzero(void*, size_t);
    size_t malloc_usable_size(void*);
    int on_exit(void function(int, void*), void*);
    int pthread_getattr_default_np(pthread_attr_t*);
    int pthread_setattr_default_np(const pthread_attr_t*);
}

/// The name under which `dlopen` finds the library.
enum libcName = "libc.so.6";

bool libcIsOlderThan(const char* release) { return strverscmp(gnu_get_libc_version(), release) < 0; }

/// The `FILE` of standard output, which refers to its buffer.
const(void)[] stdoutRecord() { return (cast(void*) stdout)[0 .. (*stdout).sizeof]; }

/// The memory from a new thread's first frame up to the end of its thread-local variables.
const(void)[] threadLocalsAbove(const void* firstFrame)
{
    return firstFrame[0 .. cast(void*) pthread_self() + threadLocalsEnd - firstFrame];
}

/// Zeroes `size` bytes below the caller's frame.
pragma(inline, false) void eraseDeadStack(size_t size)()
{
    ubyte[size] below = void;
    explicit_bzero(below.ptr, below.length);
}

/// Finished calls leave pointers below the stack's top and in the registers that `memmove` uses. Either would
/// keep a lost block alive until some later test.
pragma(inline, false) void eraseStaleReferences()
{
    ubyte[16 * 1024] below = void;
    explicit_bzero(below.ptr, below.length);
    __gshared move = &memmove; // a call that the compiler cannot drop
    move(below.ptr, below.ptr + 1024, 256);
    move(below.ptr, below.ptr + 1024, 512);
}

private:

/// How far past the library's record of a thread its variables reach. On x86-64 they come before that record.
__gshared ptrdiff_t threadLocalsEnd;

/// It is the same for all threads. Asking later would take the loader's lock, and so order them.
version (AArch64) pragma(crt_constructor) extern (C) void dubsan_measure_thread_locals()
{
    foreach (ref object; LoadedObjects())
    {
        const variables = object.threadLocals, end = variables.ptr + variables.length - cast(void*) pthread_self();
        enum farthest = 1 << 30; // those of a library that was opened later are on the heap
        if (variables.ptr && end > threadLocalsEnd && end < farthest) threadLocalsEnd = end;
    }
}

extern (C)
{
    const(char)* gnu_get_libc_version();
    int strverscmp(const char*, const char*);
}
