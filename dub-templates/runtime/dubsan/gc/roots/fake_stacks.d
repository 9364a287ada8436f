/// To catch use after return, ASan moves locals to a fake stack beside each real one. They are roots too.
module dubsan.gc.roots.fake_stacks;

import dubsan.support.buffer : Visit, wordsIn;
import dubsan.support.table;
import dubsan.tools.memory ;

static if (hasFakeStacks):
nothrow:

/// Each fake stack, by the bottom of its real one. Guarded by `rootsLock`.
__gshared Table!(void*) fakeStacks;

/// Visits the live fake frames that `stack` points to.
void eachFakeFrame(const void[] stack, scope Visit visit)
{
    auto fake = fakeStacks.find(stack.ptr + stack.length);
    if (!fake || !*fake) return;
    const(void)* last;
    foreach (word; wordsIn(stack))
    {
        const frame = fakeFrameAt(*fake, word);
        if (!frame.ptr || frame.ptr is last) continue;
        last = frame.ptr;
        static if (seesAccesses) eachVariable(frame, visit);
        else visit(frame);
    }
}

/// The live frame that `address` points into, or null.
const(void)[] fakeFrameAt(void* fakeStack, size_t address) @nogc
{
    void* from, to;
    return __asan_addr_is_in_fake_stack(fakeStack, cast(void*) address, &from, &to) ? from[0 .. to - from] : null;
}

/// Gives up on use after return, for a collector that cannot be shown the fake frames.
void disableFakeStacks() @nogc { __asan_option_detect_stack_use_after_return = 0; }

extern (C) void* __asan_get_current_fake_stack() @nogc;

private:

/// A frame's red zones still hold what earlier frames left there.
static if (seesAccesses) void eachVariable(const void[] frame, scope Visit visit)
{
    const words = wordsIn(frame);
    for (size_t from, to; from < words.length; from = to + 1)
    {
        for (to = from; to < words.length && !isPoisoned(&words[to]);) to++;
        if (to > from) visit(words[from .. to]);
    }
}

extern (C) @nogc
{
    void* __asan_addr_is_in_fake_stack(void* fakeStack, void* address, void** from, void** to);
    extern __gshared int __asan_option_detect_stack_use_after_return;
}
