// The head of `core.internal.atomic` in a build for helgrind or DRD. The toolchain's own module follows it, with
// `bare_` before the name of each operation. The functions here take those names, and tell
// `dubsan.races.valgrind.atomics` of each call. They are compiled into the program, with its flags.
module core.internal.atomic;

inout(T) atomicLoad(MemoryOrder order = MemoryOrder.seq, T)(inout(T)* address) pure nothrow @nogc @trusted
{
    mixin(observed!"true, false");
    return bare_atomicLoad!order(address);
}

void atomicStore(MemoryOrder order = MemoryOrder.seq, T)(T* address, T value) pure nothrow @nogc @trusted
{
    mixin(observed!"false, true");
    bare_atomicStore!order(address, value);
}

mixin(update!"atomicFetchAdd", update!"atomicFetchSub", update!"atomicExchange");
mixin(compare!("atomicCompareExchangeWeak", "T*"), compare!("atomicCompareExchangeWeakNoResult", "const T"));
mixin(compare!("atomicCompareExchangeStrong", "T*"), compare!("atomicCompareExchangeStrongNoResult", "const T"));

void atomicFence(MemoryOrder order = MemoryOrder.seq)() pure nothrow @nogc @trusted
{
    observer!().fence(order);
    bare_atomicFence!order();
}

private enum update(string name) = `
    T ` ~ name ~ `(MemoryOrder order = MemoryOrder.seq, T)(T* address, T value) pure nothrow @nogc @trusted
    {
        mixin(observed!"true, true");
        return bare_` ~ name ~ `!order(address, value);
    }`;

private enum compare(string name, string Expected) = `
    bool ` ~ name ~ `(MemoryOrder order = MemoryOrder.seq, MemoryOrder failure = MemoryOrder.seq, T)
        (T* address, ` ~ Expected ~ ` expected, T value) pure nothrow @nogc @trusted
    {
        mixin(observed!"true, true");
        return bare_` ~ name ~ `!(order, failure)(address, expected, value);
    }`;

private enum observed(string readsAndWrites) = `
    const watch = observer!().before(cast(void*) address, T.sizeof, ` ~ readsAndWrites ~ `, order);
    scope (exit) observer!().after(cast(void*) address, watch);`;

// The runtime overrides these. They are defined here too, so that a library links without it.
private template observer()
{
extern (C) pure nothrow @nogc @system:
    pragma(mangle, "dubsan_before_atomic") pragma(inline, false) int before(void*, size_t, bool, bool, int) { return 0; }
    pragma(mangle, "dubsan_after_atomic") pragma(inline, false) void after(void*, int) {}
    pragma(mangle, "dubsan_atomic_fence") pragma(inline, false) void fence(int, void* = null) {}
}
