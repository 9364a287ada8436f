/// Valgrind has no hook on `malloc`, so the calls of the program and of its libraries are led through here.
module dubsan.platform.malloc_hooks;

import core.stdc.errno : ENOMEM, errno;
import dubsan.platform.glibc : malloc_usable_size;
import dubsan.platform.hook;

nothrow @nogc:

/// Tells `born` of every block that `malloc` and its kin return, and `freed` of every one given back.
void watchMalloc(alias born, alias freed)()
{
    onBirth = &born;
    onFree = &freed;
    redirectEverywhere!(dubsan.platform.malloc_hooks);
}

extern (C)
{
    void* __wrap_malloc(size_t size) { return isImpossibleSize(1, size) ? null : noted(original!__wrap_malloc(size), size); }

    void* __wrap_calloc(size_t count, size_t size)
    {
        return isImpossibleSize(count, size) ? null : noted(original!__wrap_calloc(count, size), count * size);
    }

    void* __wrap_memalign(size_t step, size_t size) { return noted(original!__wrap_memalign(step, size), size); }
    void* __wrap_aligned_alloc(size_t step, size_t size) { return noted(original!__wrap_aligned_alloc(step, size), size); }

    int __wrap_posix_memalign(void** block, size_t step, size_t size)
    {
        const error = original!__wrap_posix_memalign(block, step, size);
        if (!error) noted(*block, size);
        return error;
    }

    void* __wrap_realloc(void* block, size_t size)
    {
        if (block && !size) // as glibc does, and druntime expects; newer Valgrinds would count an error
        {
            __wrap_free(block);
            return null;
        }
        if (isImpossibleSize(1, size)) return null;
        if (onFree) onFree(block); // first, as another thread may be given the address at once
        auto moved = noted(original!__wrap_realloc(block, size), size);
        if (!moved && block)
            if (const kept = malloc_usable_size(block)) noted(block, kept);
        return moved;
    }

    void* __wrap_reallocarray(void* block, size_t count, size_t size)
    {
        return isImpossibleSize(count, size) ? null : __wrap_realloc(block, count * size);
    }

    void __wrap_free(void* block)
    {
        if (onFree) onFree(block);
        original!__wrap_free(block);
    }
}

private:

__gshared void function(const void*, size_t) onBirth;
__gshared void function(const void*) onFree;

/// Refuses a size as glibc does. Valgrind would also count an error, although the program may expect the refusal.
bool isImpossibleSize(size_t count, size_t size)
{
    if (!size || count <= ptrdiff_t.max / size) return false;
    errno = ENOMEM;
    return true;
}

void* noted(void* block, size_t size)
{
    if (block && onBirth) onBirth(block, size);
    return block;
}
