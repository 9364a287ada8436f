/// To catch use after return, ASan moves locals to a fake stack beside each real one. They are roots too.
module dubsan.heap.stacks.fake;

import core.thread.threadbase : thread_stackBottom, ThreadBase;
import dubsan.heap.gc.roots : rootsLock, Visit;
import dubsan.heap.support.mapped : wordsIn;
import dubsan.heap.support.table;
import dubsan.heap.tool : hasFakeStacks;

static if (hasFakeStacks):
nothrow:

/// Each fake stack, by the bottom of its real one. Guarded by `rootsLock`.
__gshared Table!(void*) fakeStacks;

/// Makes sure that the calling thread's fake stack is known. Call before it can hold a GC pointer.
void noteThread() @nogc
{
    if (bottom || !ThreadBase.getThis()) return;
    rootsLock.take();
    bottom = thread_stackBottom();
    *fakeStacks.add(bottom, null) = __asan_get_current_fake_stack();
    rootsLock.release();
    forgetAtThreadExit();
}

/// Visits the live fake frames that `stack` points to.
void eachFakeFrame(const void[] stack, scope Visit visit)
{
    auto fake = fakeStacks.find(stack.ptr + stack.length);
    if (!fake || !*fake) return;
    void* last, from, to;
    foreach (word; wordsIn(stack))
        if (__asan_addr_is_in_fake_stack(*fake, cast(void*) word, &from, &to) && from !is last)
            visit((last = from)[0 .. to - from]);
}

/// Gives up on use after return, for a collector that cannot be shown the fake frames.
void disableFakeStacks() @nogc { __asan_option_detect_stack_use_after_return = 0; }

extern (C) void* __asan_get_current_fake_stack() @nogc;

private:

void* bottom;

/// ASan unmaps a thread's fake stack in the last round of these destructors, and a module destructor would
/// miss threads that druntime did not start.
void forgetAtThreadExit() @nogc
{
    import core.sys.posix.pthread : pthread_key_create, pthread_key_t, pthread_setspecific;

    static extern (C) void forget(void* stackBottom)
    {
        rootsLock.take();
        fakeStacks.remove(stackBottom);
        rootsLock.release();
    }

    __gshared pthread_key_t key;
    __gshared bool made;
    if (!made) pthread_key_create(&key, &forget); // by the main thread, which comes first
    made = true;
    pthread_setspecific(key, bottom);
}

extern (C) @nogc
{
    void* __asan_addr_is_in_fake_stack(void* fakeStack, void* address, void** from, void** to);
    extern __gshared int __asan_option_detect_stack_use_after_return;
}
