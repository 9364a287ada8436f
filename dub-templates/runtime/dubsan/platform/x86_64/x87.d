/**
 * Tells whether a test computes with `real`, which Valgrind emulates with 64 bits.
 *
 * On x86-64 only `real` uses the x87 unit, and that unit keeps the address of its last instruction.
 */
module dubsan.platform.x86_64.x87;

version (X86_64):

import core.stdc.fenv : fegetenv, fenv_t, fesetenv;

nothrow @nogc:

void forgetRealUse()
{
    fenv_t unit;
    fegetenv(&unit);
    unit.__eip = 0;
    fesetenv(&unit);
}

/// Whether this thread has used `real` since `forgetRealUse`.
bool hasUsedReal()
{
    fenv_t unit;
    fegetenv(&unit);
    return unit.__eip != 0;
}
