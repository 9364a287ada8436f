/// Follows each thread to its very end, which is later than druntime does.
module dubsan.heap.gc.threads;

import core.sys.posix.pthread : pthread_key_create, pthread_key_t, pthread_setspecific;
import core.thread.threadbase : thread_stackBottom, ThreadBase;
import dubsan.heap.gc.roots : rootsLock, Visit;
import dubsan.heap.support.table;
import dubsan.heap.tool : hasFakeStacks;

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

    __gshared pthread_key_t key;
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

private:

/// By the bottom of their stacks. Guarded by `rootsLock`.
__gshared Table!ThreadBase threads;

void* bottom;

/// Runs after all of druntime's code, and before ASan unmaps the fake stack.
extern (C) void forgetThread(void* stackBottom) @nogc
{
    rootsLock.take();
    threads.remove(stackBottom);
    static if (hasFakeStacks) fakeStacks.remove(stackBottom);
    rootsLock.release();
}
