/// The program and its shared libraries, as the ELF loader has laid them out in memory.
module dubsan.platform.objects;

import core.stdc.string : strlen, strstr;
import core.sys.linux.elf : PF_R, PF_X, PT_LOAD, PT_TLS;
import core.sys.linux.link : dl_iterate_phdr, dl_phdr_info;

nothrow @nogc:

/// The program or one shared library.
struct LoadedObject
{
    dl_phdr_info info;
    alias info this;

nothrow @nogc:
    /// Empty for the program itself. A zero follows it.
    const(char)[] path() const { return info.dlpi_name[0 .. strlen(info.dlpi_name)]; }

    bool isCLibrary() const { return strstr(info.dlpi_name, "/libc.so") !is null; }

    bool holds(const void* address) const
    {
        foreach (ref header; headers)
            if (header.p_type == PT_LOAD && cast(size_t) address - info.dlpi_addr - header.p_vaddr < header.p_memsz) return true;
        return false;
    }

    /// The first segment of an ELF type, or null.
    void[] segment(uint type) const
    {
        foreach (ref header; headers)
            if (header.p_type == type) return (cast(void*) info.dlpi_addr + header.p_vaddr)[0 .. header.p_memsz];
        return null;
    }

    /// Its first executable segment.
    void[] code() const
    {
        foreach (ref header; headers)
            if (header.p_type == PT_LOAD && header.p_flags & PF_X)
                return (cast(void*) info.dlpi_addr + header.p_vaddr)[0 .. header.p_memsz];
        return null;
    }

    /// Visits its code and its static data.
    void eachReadableSegment(scope void delegate(void[]) nothrow @nogc visit) const
    {
        foreach (ref header; headers)
            if (header.p_type == PT_LOAD && header.p_flags & PF_R)
                visit((cast(void*) info.dlpi_addr + header.p_vaddr)[0 .. header.p_memsz]);
    }

    /// The calling thread's copy of its thread-local variables.
    void[] threadLocals() { return info.dlpi_tls_data ? info.dlpi_tls_data[0 .. segment(PT_TLS).length] : null; }

    private auto headers() const { return info.dlpi_phdr[0 .. info.dlpi_phnum]; }
}

/// `foreach (ref object; LoadedObjects())` visits them in load order, with the loader's lock held.
struct LoadedObjects
{
    int opApply(scope int delegate(ref LoadedObject) nothrow @nogc visit) nothrow @nogc
    {
        static extern (C) int next(dl_phdr_info* object, size_t, void* context) nothrow @nogc
        {
            return (*cast(typeof(visit)*) context)(*cast(LoadedObject*) object);
        }

        return dl_iterate_phdr(&next, &visit);
    }
}

/// A code address in a form that means the same in every process.
struct CodeLocation
{
    size_t object; /// its position in load order
    const(char)[] path; /// empty for the program itself
    size_t offset; /// 0 if no object holds the address
}

CodeLocation locationOf(const void* address)
{
    size_t position;
    foreach (ref object; LoadedObjects())
    {
        if (object.holds(address)) return CodeLocation(position, object.path, cast(size_t) address - object.dlpi_addr);
        position++;
    }
    return CodeLocation(position);
}

/// The reverse of `locationOf`.
void* addressOf(size_t position, size_t offset)
{
    size_t base;
    foreach (ref object; LoadedObjects())
    {
        base = object.dlpi_addr;
        if (position-- == 0) break;
    }
    return cast(void*)(base + offset);
}
