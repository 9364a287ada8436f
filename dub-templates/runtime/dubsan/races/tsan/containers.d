/**
 * Shows TSan what druntime does to associative arrays and to slice variables. Until those functions became
 * templates, one by one up to D 2.112, they were precompiled, and races on them went unseen.
 *
 * A table counts as one location, which an operation writes if it changes the number of entries. Calls inside a
 * shared Phobos are left alone, as is all else that it does.
 */
module dubsan.races.tsan.containers;

import dubsan.races.tsan.callers;

static foreach (name; ["_aaInX", "_aaGetRvalueX", "_aaLen", "_aaKeys", "_aaValues", "_aaRange",
        "_aaApply", "_aaApply2"])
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

void touch(const void* word, bool written)
{
    if (word)
        written ? __tsan_write8(word) : __tsan_read8(word);
}

size_t entriesIn(void* table)
{
    return cast(size_t) __real__aaLen(table, null, null, null, null, null).low;
}

RegisterPair readsTable(Call call)
{
    touch(call.arguments[0], false);
    return Call.run(call);
}

RegisterPair changesTable(Call call)
{
    auto table = call.arguments[0];
    const before = entriesIn(table);
    auto result = Call.run(call);
    touch(table, entriesIn(table) != before);
    return result;
}

/// The first insertion also makes the table, and stores it in the caller's variable.
RegisterPair insertsInTable(Call call)
{
    auto variable = cast(void**) call.arguments[0];
    const existed = *variable !is null, before = entriesIn(*variable);
    auto result = Call.run(call);
    touch(variable, !existed);
    touch(*variable, entriesIn(*variable) != before);
    return result;
}

RegisterPair changesSlice(size_t argument)(Call call)
{
    auto slice = cast(void[]*) call.arguments[argument];
    const before = *slice;
    auto result = Call.run(call);
    touch(slice, slice.length != before.length);
    touch(cast(void**) slice + 1, slice.ptr !is before.ptr);
    return result;
}

extern (C) void __tsan_read8(const void*) nothrow @nogc;
extern (C) void __tsan_write8(const void*) nothrow @nogc;
