/// Reads the symbol tables of ELF files.
module dubsan.platform.symbols;

import core.stdc.stdio : SEEK_END;
import core.stdc.string : strlen;
import core.sys.linux.elf;
import core.sys.posix.fcntl : O_RDONLY, open;
import core.sys.posix.sys.mman : MAP_FAILED, MAP_PRIVATE, PROT_READ;
import core.sys.posix.unistd : close, lseek;
import dubsan.platform.linux : ownExecutable;
import dubsan.platform.memory : mapUnseen;

nothrow @nogc:

/// Maps the file of a `LoadedObject` for good, or returns null.
const(void)* mapObjectFile(const char[] path)
{
    const file = open(path.length ? path.ptr : ownExecutable.ptr, O_RDONLY);
    if (file < 0) return null;
    const image = mapUnseen(null, lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    return image is MAP_FAILED ? null : image;
}

/// The mangled name of the function at `offset` in a mapped file, or null.
const(char)[] functionAt(const void* image, size_t offset)
{
    const header = cast(Elf64_Ehdr*) image;
    const sections = (cast(Elf64_Shdr*)(image + header.e_shoff))[0 .. header.e_shnum];
    foreach (ref table; sections)
        if (table.sh_type == SHT_SYMTAB || table.sh_type == SHT_DYNSYM)
            foreach (ref symbol; (cast(Elf64_Sym*)(image + table.sh_offset))[0 .. table.sh_size / Elf64_Sym.sizeof])
                if (offset - symbol.st_value < symbol.st_size && (symbol.st_info & 0xf) == STT_FUNC)
                {
                    const name = cast(char*) image + sections[table.sh_link].sh_offset + symbol.st_name;
                    return name[0 .. strlen(name)];
                }
    return null;
}
