/**
 * Replaces a function of druntime, Phobos or libc, whether those are linked statically or shared.
 *
 * Define `extern (C) R __wrap_NAME(...)`, and reach the real function with `original!__wrap_NAME(...)`.
 * The build links with `--wrap` for every such symbol, which diverts the executable's own calls. That does
 * nothing for calls inside shared libraries, so a C constructor must also call `redirect`.
 *
 * `--wrap` also misses calls to a template instance in the same object. A function named `__override_NAME`
 * replaces every copy of one, and has no original to call.
 */
module dubsan.platform.hook;

import core.stdc.string : strchr, strcmp, strncmp;
import core.sys.linux.elf;
import core.sys.posix.sys.mman : PROT_READ, PROT_WRITE;
import dubsan.platform.cpu : dataSlotRelocation, jumpSlotRelocation;
import dubsan.platform.memory : protect;
import dubsan.platform.objects;

/// The function that `wrapper` replaces. Cast its address to call it with cleanups that survive a throw.
template original(alias wrapper)
{
    static if (is(typeof(wrapper) Parameters == __parameters) && is(typeof(wrapper) Result == return))
        pragma(mangle, "__real_" ~ target!wrapper) extern (C) Result original(Parameters) nothrow @nogc;
}

/// Diverts the calls that D's shared libraries make to the functions that `modules` wrap.
alias redirect(modules...) = redirectIn!(false, modules);

/// Diverts those of C libraries as well.
alias redirectEverywhere(modules...) = redirectIn!(true, modules);

/// ditto
void redirectIn(bool everywhere, modules...)() nothrow @nogc
{
    static foreach (module_; modules)
        static foreach (name; __traits(allMembers, module_))
            static if (is(typeof(__traits(getMember, module_, name)) == function))
                static if (target!(__traits(getMember, module_, name)) !is null)
                    divert(target!(__traits(getMember, module_, name)), &__traits(getMember, module_, name), everywhere);
}

/// Stores `value` in a table of function pointers that the loader may have made read-only.
void overwrite(const(void*)* slot, const void* value) nothrow @nogc
{
    if (protect(slot[0 .. 1], PROT_READ | PROT_WRITE)) *cast(const(void)**) slot = value;
}

/// The symbol that `wrapper` replaces, or null if it is no wrapper.
template target(alias wrapper)
{
    enum prefix = "__wrap_", symbol = wrapper.mangleof;
    static if (symbol.length > prefix.length && symbol[0 .. prefix.length] == prefix)
        enum string target = symbol[prefix.length .. $];
    else
        enum string target = null;
}

/// Points each shared library's own table entry for `name` at `wrapper`.
void divert(string name, const void* wrapper, bool everywhere = false) nothrow @nogc
{
    if (slots is null)
    {
        foreach (ref library; LoadedObjects()) noteLibrary(library);
        loadedAtStart = loadCount;
    }
    if (diversionCount == diversions.length)
        assert(0, "too many hooks");
    diversions[diversionCount] = Diversion(name, wrapper, everywhere);
    diversions[diversionCount++].apply(slots[0 .. slotCount]);
}

/// Repeats every diversion in the library that holds `data`, if `dlopen` may have loaded it. It must be relocated.
/// Calls must not overlap.
void divertInLibraryAt(const void* data) nothrow @nogc
{
    if (loadCount == loadedAtStart) return;
    const known = slotCount;
    foreach (ref library; LoadedObjects())
        if (library.holds(data)) noteLibrary(library);
    if (slotCount > known)
        foreach (ref diversion; diversions[0 .. diversionCount])
            diversion.apply(slots[known .. slotCount]);
    slotCount = known; // it may be unloaded again
}

private:

struct Diversion
{
    string name;
    const(void)* wrapper;
    bool everywhere;

    void apply(GotEntry[] slots) const nothrow @nogc
    {
        foreach (slot; slots)
            if ((everywhere || slot.inD) && slot.length == name.length && strncmp(slot.name, name.ptr, name.length) == 0)
                overwrite(slot.place, wrapper);
    }
}

__gshared Diversion[256] diversions;
__gshared size_t diversionCount, loadedAtStart;

/// How many objects the loader has ever loaded.
size_t loadCount() nothrow @nogc
{
    foreach (ref object; LoadedObjects()) return cast(size_t) object.dlpi_adds;
    return 0;
}

/// An entry in a library's global offset table.
struct GotEntry
{
    const(char)* name;
    size_t length;
    const(void*)* place;
    bool inD; /// whether the library is written in D
}

__gshared GotEntry* slots;
__gshared size_t slotCount;

void noteLibrary(ref LoadedObject library) nothrow @nogc
{
    import core.stdc.stdlib : realloc;
    import core.stdc.string : strlen;

    size_t[DT_NUM] dynamic = 0;
    auto entry = strchr(library.dlpi_name, '/') ? cast(Elf64_Dyn*) library.segment(PT_DYNAMIC).ptr : null;
    for (; entry && entry.d_tag != DT_NULL; entry++)
        if (entry.d_tag < DT_NUM) dynamic[entry.d_tag] = entry.d_un.d_val; // glibc has relocated the addresses

    const Elf64_Rela[][2] tables = [
        (cast(Elf64_Rela*) dynamic[DT_JMPREL])[0 .. dynamic[DT_PLTRELSZ] / Elf64_Rela.sizeof],
        (cast(Elf64_Rela*) dynamic[DT_RELA])[0 .. dynamic[DT_RELASZ] / Elf64_Rela.sizeof],
    ];
    slots = cast(GotEntry*) realloc(slots, (slotCount + tables[0].length + tables[1].length + 1) * GotEntry.sizeof);
    auto count = slotCount;
    bool writtenInD;
    foreach (table; tables)
        foreach (ref relocation; table)
        {
            const kind = cast(uint) relocation.r_info;
            if (kind != jumpSlotRelocation && kind != dataSlotRelocation)
                continue;
            const symbol = cast(Elf64_Sym*) dynamic[DT_SYMTAB] + (relocation.r_info >> 32);
            const name = cast(char*) dynamic[DT_STRTAB] + symbol.st_name;
            writtenInD |= strcmp(name, "_d_dso_registry") == 0;
            slots[count++] = GotEntry(name, strlen(name), cast(void**)(library.dlpi_addr + relocation.r_offset));
        }
    foreach (ref slot; slots[slotCount .. count])
        slot.inD = writtenInD;
    slotCount = count;
}
