/// What the rest of the runtime needs to know about the processor. Each of the two folders gives the same names.
module dubsan.platform.cpu;

public import dubsan.platform.calls;

version (X86_64)
{
    public import dubsan.platform.x86_64.code, dubsan.platform.x86_64.liveness, dubsan.platform.x86_64.registers,
        dubsan.platform.x86_64.valgrind, dubsan.platform.x86_64.x87;
}
else version (AArch64)
{
    public import dubsan.platform.aarch64.code, dubsan.platform.aarch64.liveness, dubsan.platform.aarch64.registers,
        dubsan.platform.aarch64.valgrind;
}
else static assert(false, "the runtime has not been ported to this processor");
