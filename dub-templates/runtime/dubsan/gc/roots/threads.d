/// Follows each thread to its very end, which is later than druntime does.
module dubsan.gc.roots.threads;

import core.sys.posix.pthread : pthread_key_create, pthread_key_t, pthread_setspecific;
import core.thread.threadbase : thread_stackBottom, ThreadBase;
import dubsan.gc.roots.lock;
import dubsan.support.buffer : Visit;
import dubsan.support.table;
import dubsan.tools.memory : hasFakeStacks, seesDruntime;

static if (hasFakeStacks) import dubsan.gc.roots.fake_stacks;

nothrow:

/// Under Valgrind, the last thing that each D thread calls.
__gshared void function() nothrow @nogc atThreadEnd;

/// Makes sure that the calling thread is known. Call before it can keep a GC pointer in a fake frame.
void noteThread() @nogc
{
    if (bottom || !ThreadBase.getThis()) return;
    rootsLock.take();
    bottom = thread_stackBottom();
    threads.add(bottom, ThreadBase.getThis());
    static if (hasFakeStacks) *fakeStacks.add(bottom, null) = __asan_get_current_fake_stack();

    __gshared bool hasKey;
    if (!hasKey) hasKey = pthread_key_create(&key, &dubsan_forget_thread) == 0;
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
extern (C) void dubsan_forget_thread(void* stackBottom) @nogc
{
    static if (seesDruntime)
    {
        // glibc calls destructors in up to four rounds, and the others may still need what this drops.
        static uint round;
        if (++round < 4) pthread_setspecific(key, stackBottom);
        else if (atThreadEnd) atThreadEnd();
    }
    rootsLock.take();
    threads.remove(stackBottom);
    static if (hasFakeStacks) fakeStacks.remove(stackBottom);
    rootsLock.release();
}
