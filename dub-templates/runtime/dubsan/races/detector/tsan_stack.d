/**
 * Keeps TSan's own call stack short. It has room for 65,536 frames and does not check, which is less than a thread's
 * real stack holds. It also keeps a copy of the whole for each allocation and lock, for ever, so the memory that a
 * recursion takes would grow with the square of its depth.
 */
module dubsan.races.detector.tsan_stack;

import core.volatile : volatileLoad;
import dubsan.platform.memory : isMapped;

nothrow @nogc:

alias Frame = const(void)*;

/// How many of this thread's innermost calls are missing from TSan's stack, because it was at its limit.
size_t omitted;

/// Finds the top of the call stack in TSan's state for a thread: it is the word that a new frame moves.
/// Returns false if there is none, and the stack is then left as it is.
bool findCallStack()
{
    // In older runtimes the word comes after the 65,536 frames themselves.
    enum size_t searchedWords = 70_000, stride = 256;
    auto state = __tsan_get_current_fiber();
    for (size_t start; start < searchedWords && topIndex == unknown && isMapped(state + start + stride); start += stride)
    {
        Frame*[stride] before = void;
        foreach (i, ref word; before)
            word = cast(Frame*) volatileLoad(cast(size_t*) &state[start + i]); // a memcpy would be checked
        __real___tsan_func_entry(&findCallStack);
        foreach (i, word; before)
            if (state[start + i] is word + 1 && *word is &findCallStack)
                topIndex = start + i;
        __real___tsan_func_exit();
    }
    return topIndex != unknown;
}

/// Where this thread's next frame will go.
ref Frame* top()
{
    return __tsan_get_current_fiber()[topIndex];
}

/// Runs `action` while the stack holds only its innermost frames. `action` must record no access and no call.
void withInnermostFrames(scope void delegate() nothrow @nogc action)
{
    enum kept = 12;
    if (!bottom || *ownTop - bottom <= kept)
        return action();
    auto saved = *ownTop;
    Frame[kept] outermost = void;
    foreach (i, ref frame; outermost)
    {
        frame = cast(Frame) volatileLoad(cast(size_t*) &bottom[i]);
        bottom[i] = cast(Frame) volatileLoad(cast(size_t*)(saved - kept + i));
    }
    *ownTop = bottom + kept;
    action();
    *ownTop = saved;
    foreach (i, ref frame; outermost)
        bottom[i] = cast(Frame) volatileLoad(cast(size_t*) &frame);
}

extern (C) void __wrap___tsan_func_entry(Frame caller)
{
    if (!bottom)
        return enterFirst(caller);
    if (*ownTop - bottom < deepest)
        __real___tsan_func_entry(caller);
    else
        omitted++;
}

extern (C) void __wrap___tsan_func_exit()
{
    if (omitted)
        omitted--;
    else
        __real___tsan_func_exit();
}

private:

enum deepest = 2048;
enum unknown = size_t.max;

__gshared size_t topIndex = unknown;

Frame** ownTop;
Frame* bottom; /// as it was at this thread's first instrumented call

extern (C) Frame** __tsan_get_current_fiber();
extern (C) void __real___tsan_func_entry(Frame caller);
extern (C) void __real___tsan_func_exit();

pragma(inline, false) void enterFirst(Frame caller)
{
    if (topIndex != unknown)
    {
        ownTop = &top();
        bottom = *ownTop;
    }
    __real___tsan_func_entry(caller);
}
