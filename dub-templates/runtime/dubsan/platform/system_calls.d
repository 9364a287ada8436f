/// Bare system calls, which neither our wrappers nor a sanitizer's interceptors see.
module dubsan.platform.system_calls;

/// Their numbers on x86-64.
enum SystemCall : long
{
    mmap = 9, munmap = 11, getitimer = 36, gettid = 186, futex = 202,
    timerGettime = 224, clockGettime = 228, clockNanosleep = 230,
}

extern (C) long syscall(long number, ...) nothrow @nogc;
