/// Follows each thread to its very end, which is later than druntime does.
module dubsan.heap.gc.threads;

import core.sys.posix.pthread : pthread_key_create, pthread_key_t, pthread_setspecific;
import core.thread.threadbase : thread_stackBottom, ThreadBase;
import dubsan.heap.gc.roots : rootsLock, Visit;
import dubsan.heap.support.table;
import dubsan.heap.tool : hasFakeStacks, seesDruntime;

static if (hasFakeStacks) import dubsan.heap.stacks.fake;

nothrow:

/// Makes sure that the calling thread is known. Call before it can keep a GC pointer in a fake frame.
void noteThread() @nogc
{
    if (bottom || !ThreadBase.getThis()) return;
    rootsLock.take();
    bottom = thread_stackBottom();
    threads.add(bottom, ThreadBase.getThis());
    static if (hasFakeStacks) *fakeStacks.add(bottom, null) = __asan_get_current_fake_stack();

    __gshared bool hasKey;
    if (!hasKey) hasKey = pthread_key_create(&key, &forgetThread) == 0;
    pthread_setspecific(key, bottom);
    rootsLock.release();
}

/**
 * A thread takes itself off druntime's list, and then goes on using its `Thread`. A collection at that moment
 * finalizes the object and frees its data a second time, and ours after each test would often come just then.
 */
void eachThreadObject(scope Visit visit)
{
    threads.each((void*, ref ThreadBase thread) { visit((&thread)[0 .. 1]); });
}

/// Whether a D thread besides the calling one is alive.
bool othersAreRunning() @nogc { return threads.length > 1; }

private:

/// By the bottom of their stacks. Guarded by `rootsLock`.
__gshared Table!ThreadBase threads;

void* bottom;

__gshared pthread_key_t key;

/// Runs after all of druntime's code, and before ASan unmaps the fake stack.
extern (C) void forgetThread(void* stackBottom) @nogc
{
    static if (seesDruntime)
    {
        // glibc calls destructors in up to four rounds, and the others may still need what this drops.
        static uint round;
        if (++round < 4) pthread_setspecific(key, stackBottom);
        else dropThreadLocals();
    }
    rootsLock.take();
    threads.remove(stackBottom);
    static if (hasFakeStacks) fakeStacks.remove(stackBottom);
    rootsLock.release();
}

/// glibc keeps a finished thread's stack, with its thread-local data, and Valgrind takes that for a root. This
/// erases the references in it and nothing else: an `Error` that the thread threw lives there too.
static if (seesDruntime) void dropThreadLocals() @nogc
{
    import core.sys.linux.elf : PT_TLS;
    import core.sys.linux.link : dl_iterate_phdr, dl_phdr_info;
    import dubsan.core.port : text;
    import dubsan.heap.leaks.ledger : ledger, ledgerLock;
    import dubsan.heap.leaks.names : contains;
    import dubsan.heap.support.mapped : wordsIn;
    import dubsan.heap.tool : mute, unmute;

    static extern (C) int visit(dl_phdr_info* object, size_t, void*) nothrow @nogc
    {
        if (!object.dlpi_tls_data || object.dlpi_name.text.contains("/libc.so")) return 0; // it frees its own later
        foreach (ref segment; object.dlpi_phdr[0 .. object.dlpi_phnum])
            if (segment.p_type == PT_TLS)
                foreach (ref word; cast(size_t[]) wordsIn(object.dlpi_tls_data[0 .. segment.p_memsz]))
                    if (word && ledger.find(cast(void*) word)) word = 0;
        return 0;
    }

    ledgerLock.take();
    mute();
    dl_iterate_phdr(&visit, null);
    unmute();
    ledgerLock.release();
}
