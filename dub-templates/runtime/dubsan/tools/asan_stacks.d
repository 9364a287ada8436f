/// Red zones make a frame several times as large. This enlarges each stack to match, and tells ASan so.
module dubsan.tools.asan_stacks;

import dubsan.platform.stack_sizes : enlargeMainStack, enlargeThreadStacks;
public import dubsan.platform.stack_sizes : enlarged;

nothrow @nogc:

/// Call before any thread starts.
void enlargeStacks()
{
    enlargeThreadStacks();
    const added = enlargeMainStack();
    if (!added) return;

    // ASan has taken the old bounds. It learns new ones only from a switch, and tells the old ones only after one.
    void* fakeStack;
    const(void)* start;
    size_t size;
    __sanitizer_start_switch_fiber(&fakeStack, null, 0);
    __sanitizer_finish_switch_fiber(fakeStack, &start, &size);
    __sanitizer_start_switch_fiber(&fakeStack, start - added, size + added);
    __sanitizer_finish_switch_fiber(fakeStack, null, null);
}

private extern (C)
{
    void __sanitizer_start_switch_fiber(void** fakeStack, const void* start, size_t size);
    void __sanitizer_finish_switch_fiber(void* fakeStack, const(void)** start, size_t* size);
}
