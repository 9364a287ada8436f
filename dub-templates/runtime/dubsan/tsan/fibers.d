/**
 * Takes a fiber's calls off TSan's call stack while it is suspended. Otherwise they show up in the reports of its
 * caller, and a fiber that returns on another thread runs off the start of that thread's stack.
 *
 * A fiber's accesses stay those of the thread that runs it. TSan's own fibers cost as much as threads, and
 * older runtimes allow only some 8,000.
 */
module dubsan.tsan.fibers;

import core.stdc.stdlib : alloca;
import core.sync.mutex : Mutex;
import core.thread : Fiber, ThreadBase;
import core.volatile : volatileLoad;
import dubsan.common.fibers : Entrance, interceptFibers;
import dubsan.tsan.annotations : popFrame, pushFrame;

/// Finds the top of the call stack in TSan's state for a thread: it is the word that a new frame moves.
void prepare() nothrow @nogc
{
    auto state = __tsan_get_current_fiber();
    for (size_t start; start < searchedWords && topIndex == unknown; start += stride)
    {
        if (!isMapped(state + start + stride))
            return;
        Frame*[stride] before = void;
        foreach (i, ref word; before)
            word = cast(Frame*) volatileLoad(cast(size_t*) &state[start + i]); // a memcpy would be checked
        pushFrame(&prepare);
        foreach (i, word; before)
            if (state[start + i] is word + 1 && *word is &prepare)
                topIndex = start + i;
        popFrame();
    }
    if (topIndex != unknown)
        interceptFibers(&enter, &leave);
}

bool switchesAreSeen()
{
    new Fiber({}).call();
    return switched;
}

private nothrow @nogc:

alias Frame = void*;

/// In older runtimes the word comes after the 65,536 frames themselves.
enum size_t searchedWords = 70_000, stride = 256, unknown = size_t.max;

extern (C) Frame** __tsan_get_current_fiber();
extern (C) void* syscall(long number, ...);

__gshared size_t topIndex = unknown;
__gshared bool switched;

/// Where the running fiber's frames start.
Frame* base;

bool isMapped(const void* address)
{
    import core.sys.posix.sys.mman : MS_ASYNC, msync;

    enum size_t page = 4096;
    return msync(cast(void*)(cast(size_t) address & -page), page, MS_ASYNC) == 0;
}

Frame* top()
{
    return __tsan_get_current_fiber()[topIndex];
}

void enter(ref Entrance entrance)
{
    if (!entrance.seen)
        makeRoom(entrance);
    auto outer = base;
    base = top;
    entrance.run();
    base = outer;
    switched = true;
}

void leave(ref Entrance exit)
{
    const depth = top - base;
    auto frames = (cast(Frame*) alloca(depth * Frame.sizeof))[0 .. depth];
    foreach_reverse (i, ref frame; frames)
    {
        frame = base[i];
        popFrame();
    }
    exit.run();
    foreach (frame; frames) // perhaps on another thread, so no thread-local variable may be used
        pushFrame(frame);
}

/// For so large a mapping, TSan's `mmap` would split those of its shadow, and a process may have only some 65,000.
public void* mapUnseen(void* address, size_t size, long protection, long flags, long file, long offset)
{
    enum long mmapCall = 9;
    return syscall(mmapCall, address, size, protection, flags, file, offset);
}

/// Instrumented frames are larger, and TSan writes its reports on the stack that raced.
void makeRoom(ref Entrance entrance)
{
    // `munmap` makes TSan forget whole pages only, so the odd bytes that mark the stack hold no variable.
    enum growth = 4, reportRoom = 128 * 1024, mark = 16;
    auto threadList = cast(Mutex) __traits(getMember, ThreadBase, "_slock").ptr;
    threadList.lock_nothrow(); // no collection may find the stack half moved
    entrance.widen!mapUnseen(entrance.stack.length * growth + reportRoom + mark);
    entrance.markSeen(); // if there was no room: a fiber that has run cannot move
    threadList.unlock_nothrow();
}
