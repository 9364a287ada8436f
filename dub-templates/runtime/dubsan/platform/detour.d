/// Diverts a function of the program to one of ours, by overwriting its first instructions. The linker cannot do
/// that for a function whose name we learn only from the linked binary.
module dubsan.platform.detour;

import core.sys.posix.sys.mman : PROT_EXEC, PROT_READ, PROT_WRITE;
import core.volatile : volatileStore;
import dubsan.platform.cpu : CodeUnit, encodeJump, encodeJumpWithOrigin, flushInstructions;
import dubsan.platform.memory : protect;
import dubsan.platform.valgrind : discardTranslations;

public import dubsan.platform.cpu : Prologue, relocateAndDivert;

/// Is told where the prologue of the function that was called ends. It must put that prologue back before it calls
/// the function, and may throw whatever the function does.
alias Observer = extern (C) void function(void* afterPrologue);

nothrow @nogc:

/// Makes every call of `diverted` go to `replacement`. Returns false if the system forbids changing code.
bool divertTo(void* diverted, const void* replacement)
{
    Prologue jump;
    return encodeJump(jump, diverted, replacement) && begin(diverted, jump);
}

/// Like `divertTo`, for many functions without parameters and one `observer`.
bool divertToObserver(void* diverted, Observer observer)
{
    Prologue jump;
    return encodeJumpWithOrigin(jump, diverted, observer) && begin(diverted, jump);
}

/// Replaces the code at `place`, which must be writable. Given a function's own prologue, this ends its detour.
void writeCode(void* place, scope const CodeUnit[] code...)
{
    foreach (i, unit; code) volatileStore(cast(CodeUnit*) place + i, unit);
    const changed = place[0 .. code.length * CodeUnit.sizeof];
    flushInstructions(changed);
    discardTranslations(changed);
}

/// The code stays writable, since another thread may be about to end a detour on the same page.
private bool begin(void* diverted, ref Prologue jump)
{
    if (!protect(diverted[0 .. Prologue.sizeof], PROT_READ | PROT_WRITE | PROT_EXEC)) return false;
    writeCode(diverted, jump);
    return true;
}
