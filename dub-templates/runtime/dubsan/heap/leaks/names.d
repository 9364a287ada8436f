/// Names the function at a code address, from the symbol table of the file that it was loaded from.
module dubsan.heap.leaks.names;

import core.sys.linux.elf;
import core.sys.posix.fcntl : O_RDONLY, open;
import core.sys.posix.sys.mman : MAP_FAILED, MAP_PRIVATE, PROT_READ;
import core.sys.posix.unistd : close, lseek;
import dubsan.core.code : placeOf;
import dubsan.core.port : text;
import dubsan.heap.support.lock;
import dubsan.heap.support.mapped : mapUnseen;
import dubsan.heap.support.table;

nothrow @nogc:

/**
 * The mangled name of the function that `returnAddress` is in, or an empty one. `dladdr` will not do: it knows
 * only exported names, and waits for a lock that a thread inside `malloc` may hold. The world must be running.
 */
const(char)[] callerAt(size_t returnAddress)
{
    const call = cast(void*) returnAddress - 1;
    lock.take();
    auto known = names.find(call);
    const name = known ? *known : *names.add(call, lookUp(call));
    lock.release();
    return name;
}

bool startsWith(const char[] name, string prefix) { return name.length >= prefix.length && name[0 .. prefix.length] == prefix; }

bool contains(const char[] name, string part)
{
    foreach (from; 0 .. name.length)
        if (name[from .. $].startsWith(part)) return true;
    return false;
}

private:

__gshared
{
    Lock lock;
    Table!(const(char)[]) names;
    Table!(const(void)*) images; // by the address that each file was loaded at
}

const(char)[] lookUp(const void* code)
{
    const place = placeOf(code);
    if (!place.offset) return null;
    auto known = images.find(code - place.offset);
    const image = known ? *known : *images.add(code - place.offset, mapFile(place.path.length ? place.path.ptr : "/proc/self/exe"));
    if (!image) return null;

    const header = cast(Elf64_Ehdr*) image;
    const sections = (cast(Elf64_Shdr*)(image + header.e_shoff))[0 .. header.e_shnum];
    foreach (ref table; sections)
        if (table.sh_type == SHT_SYMTAB || table.sh_type == SHT_DYNSYM)
            foreach (ref symbol; (cast(Elf64_Sym*)(image + table.sh_offset))[0 .. table.sh_size / Elf64_Sym.sizeof])
                if (place.offset - symbol.st_value < symbol.st_size && (symbol.st_info & 0xf) == STT_FUNC)
                    return text(cast(char*) image + sections[table.sh_link].sh_offset + symbol.st_name);
    return null;
}

const(void)* mapFile(const char* path)
{
    enum fromEnd = 2;
    const file = open(path, O_RDONLY);
    if (file < 0) return null;
    const image = mapUnseen(lseek(file, 0, fromEnd), PROT_READ, MAP_PRIVATE, file);
    close(file);
    return image is MAP_FAILED ? null : image;
}
