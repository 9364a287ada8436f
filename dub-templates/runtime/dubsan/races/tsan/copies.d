/// LLVM 16 and later call these in place of libc's, but the libtsan of GCC 12 lacks them. It intercepts libc's.
module dubsan.races.tsan.copies;

import core.attribute : weak;
import core.stdc.string : memcpy, memmove, memset;

extern (C) nothrow @nogc @weak:

void* __tsan_memcpy(void* to, const void* from, size_t size)
{
    return memcpy(to, from, size);
}

void* __tsan_memmove(void* to, const void* from, size_t size)
{
    return memmove(to, from, size);
}

void* __tsan_memset(void* to, int value, size_t size)
{
    return memset(to, value, size);
}
