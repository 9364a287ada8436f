/// Bare system calls, which neither our wrappers nor a sanitizer's interceptors see.
module dubsan.platform.system_calls;

/// The kernel numbers them differently on each processor.
enum SystemCall : long
{
    mmap = number(9, 222),
    munmap = number(11, 215),
    getitimer = number(36, 102),
    gettid = number(186, 178),
    futex = number(202, 98),
    timerGettime = number(224, 108),
    clockGettime = number(228, 113),
    clockNanosleep = number(230, 115),
}

extern (C) long syscall(long number, ...) nothrow @nogc;

private long number()(long x86_64, long aarch64)
{
    version (X86_64) return x86_64;
    else version (AArch64) return aarch64;
}
