/// Makes red zones of the gaps that the build leaves after the program's thread-local variables.
module dubsan.tools.asan_thread_locals;

import core.stdc.stdlib : qsort;
import core.sys.posix.pthread : pthread_key_create, pthread_key_t, pthread_setspecific;
import dubsan.platform.objects : LoadedObjects;
import dubsan.platform.thread_local_symbols : eachThreadLocal;
import dubsan.support.buffer : Buffer;
import dubsan.tools.asan;

nothrow @nogc:

/// Call from a C constructor.
void guardThreadLocals()
{
    if (pthread_key_create(&threadEnd, &dubsan_unguard_thread_locals)) return;
    findGaps();
    guardThisThread();
}

private:

version (D_BetterC) {} else static this() { guardThisThread(); }

/// As in `base/platform/thread_locals.rs`.
enum gapSize = 64;

/// Where each gap starts among a thread's locals.
__gshared Buffer!size_t gaps;

/// Its destructor runs however a thread ends.
__gshared pthread_key_t threadEnd;

struct Variable
{
    size_t offset, size;
}

void findGaps()
{
    static extern (C) int byOffset(const void* a, const void* b)
    {
        const left = (cast(Variable*) a).offset, right = (cast(Variable*) b).offset;
        return (left > right) - (left < right);
    }

    Buffer!Variable variables;
    eachThreadLocal((offset, size) { variables.push(Variable(offset, size)); });
    variables.push(Variable(ownLocals.length));
    qsort(variables.room.ptr, variables.length, Variable.sizeof, &byOffset);
    size_t end;
    foreach (index, variable; variables[][0 .. $ - 1])
    {
        if (variable.offset + variable.size > end) end = variable.offset + variable.size;
        if (variable.size && variables[][index + 1].offset >= end + gapSize) gaps.push(end);
    }
}

void guardThisThread()
{
    const locals = ownLocals;
    if (!gaps.length || !locals.length || pthread_setspecific(threadEnd, locals.ptr)) return;
    foreach (offset; gaps[])
    {
        const start = locals.ptr + offset, skew = cast(size_t) start % granule;
        paint((start - skew)[0 .. gapSize], Mark.globalRedZone);
        if (skew) *shadowOf(start) = cast(ubyte) skew;
    }
}

/// ASan wipes only what it takes for the thread's stack and locals, and the marks would stay for whatever is mapped
/// there next.
extern (C) void dubsan_unguard_thread_locals(void* locals)
{
    foreach (offset; gaps[]) expose((locals + offset)[0 .. gapSize]);
}

/// The calling thread's copy of the variables of the program, as against its shared libraries.
void[] ownLocals()
{
    foreach (ref program; LoadedObjects()) return program.threadLocals;
    return null;
}
