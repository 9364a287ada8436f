/**
 * Shows TSan what druntime does to associative arrays and to slice variables. Until those functions became
 * templates, one by one up to D 2.112, they were precompiled, and races on them went unseen.
 *
 * A table counts as one location, which an operation writes if it changes the number of entries. Calls inside a
 * shared Phobos are left alone, as is all else that it does.
 */
module dubsan.tsan.containers;

import dubsan.common.linkage : weak;
import dubsan.tsan.annotations : popFrame, pushFrame;

version (LDC) import ldc.intrinsics : returnAddress = llvm_returnaddress;
else import gcc.builtins : returnAddress = __builtin_return_address;

static foreach (name; ["_aaInX", "_aaGetRvalueX", "_aaLen", "_aaKeys", "_aaValues", "_aaRange", "_aaApply", "_aaApply2"])
    mixin(wrapper(name, "readsTable"));
static foreach (name; ["_aaDelX", "_aaClear"])
    mixin(wrapper(name, "changesTable"));
static foreach (name; ["_aaGetY", "_aaGetX"])
    mixin(wrapper(name, "insertsInTable"));
static foreach (name; ["_d_arrayappendcd", "_d_arrayappendwd"])
    mixin(wrapper(name, "changesSlice!0"));
static foreach (name; ["_d_arrayappendT", "_d_arrayappendcTX"])
    mixin(wrapper(name, "changesSlice!1"));
static foreach (name; ["_d_arraysetlengthT", "_d_arraysetlengthiT", "_d_arraysetcapacity"])
    mixin(wrapper(name, "changesSlice!2"));

private:

/// All these functions take and return words in registers, so one signature passes any of them through.
struct Result { void* low, high; }
alias Function = extern (C) Result function(void*, void*, void*, void*, void*, void*) nothrow @nogc;

struct Call
{
    Function real_;
    void* caller;
    void*[6] arguments;

nothrow @nogc:
    Result run()
    {
        return real_(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
    }

    void touch(const void* word, bool written)
    {
        if (word is null)
            return;
        pushFrame(caller);
        written ? __tsan_write8(word) : __tsan_read8(word);
        popFrame();
    }
}

/// The real function is declared weak: a druntime that lacks it never calls the wrapper.
string wrapper(string name, string observer) pure
{
    version (LDC) enum optional = "pragma(LDC_extern_weak)";
    else enum optional = "@weak";
    return optional ~ ` extern (C) Result __real_` ~ name ~ `(void*, void*, void*, void*, void*, void*) nothrow @nogc;
        extern (C) Result __wrap_` ~ name ~ `(void* a, void* b, void* c, void* d, void* e, void* f)
        {
            return ` ~ observer ~ `(Call(&__real_` ~ name ~ `, returnAddress(0), [a, b, c, d, e, f]));
        }`;
}

size_t entriesIn(void* table)
{
    return cast(size_t) __real__aaLen(table, null, null, null, null, null).low;
}

Result readsTable(Call call)
{
    call.touch(call.arguments[0], false);
    return call.run();
}

Result changesTable(Call call)
{
    auto table = call.arguments[0];
    const before = entriesIn(table);
    auto result = call.run();
    call.touch(table, entriesIn(table) != before);
    return result;
}

/// The first insertion also makes the table, and stores it in the caller's variable.
Result insertsInTable(Call call)
{
    auto variable = cast(void**) call.arguments[0];
    const existed = *variable !is null, before = entriesIn(*variable);
    auto result = call.run();
    call.touch(variable, !existed);
    call.touch(*variable, entriesIn(*variable) != before);
    return result;
}

Result changesSlice(size_t argument)(Call call)
{
    auto slice = cast(void[]*) call.arguments[argument];
    const before = *slice;
    auto result = call.run();
    call.touch(slice, slice.length != before.length);
    call.touch(cast(void**) slice + 1, slice.ptr !is before.ptr);
    return result;
}

extern (C) void __tsan_read8(const void*) nothrow @nogc;
extern (C) void __tsan_write8(const void*) nothrow @nogc;
