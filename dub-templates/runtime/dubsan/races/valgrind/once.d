/**
 * `initOnce` with a mutex of the caller's own takes it only until the value is made, and after that calls nothing
 * that the linker could divert. Valgrind can wrap every instance of a template, by a pattern for its name.
 */
module dubsan.races.valgrind.once;

import dubsan.platform.cpu : callUnwrapped, RegisterPair, wrappedFunction;
import dubsan.races.singletons : enterInitOnce, leaveInitOnce;

/// Valgrind reads the pattern `_D3std11concurrency__T8initOnce*OC4core4sync5mutex5MutexZ*` from this name: the
/// overload that takes a `shared Mutex`, which the others call. It returns both registers, since the pattern can also
/// match a delegate that is nested in another overload.
pragma(mangle, "_vgw00000ZZ_Za_ZuD3std11concurrencyZuZuT8initOnceZaOC4core4sync5mutex5MutexZZZa")
export extern (C) RegisterPair wrapInitOnce(void* a, void* b, void* c)
{
    auto wrapped = wrappedFunction();
    enterInitOnce();
    scope (exit) leaveInitOnce();
    return callUnwrapped(a, b, c, wrapped);
}
