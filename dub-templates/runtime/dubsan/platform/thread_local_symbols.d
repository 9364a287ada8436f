/// The layout of the program's thread-local variables, from its ELF symbol table.
module dubsan.platform.thread_local_symbols;

import core.stdc.stdio : SEEK_END;
import core.sys.linux.elf;
import core.sys.posix.fcntl : O_RDONLY, open;
import core.sys.posix.sys.mman : MAP_FAILED, MAP_PRIVATE, PROT_READ;
import core.sys.posix.unistd : close, lseek;
import dubsan.platform.linux : ownExecutable;
import dubsan.platform.memory : mapUnseen, unmap;

nothrow @nogc:

/// Visits each variable's offset among a thread's locals, and its size, which is 0 if it is not known.
void eachThreadLocal(scope void delegate(size_t offset, size_t size) nothrow @nogc visit)
{
    const file = open(ownExecutable, O_RDONLY);
    if (file < 0) return;
    const size = cast(size_t) lseek(file, 0, SEEK_END);
    auto image = mapUnseen(null, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (image is MAP_FAILED) return;

    const header = cast(Elf64_Ehdr*) image;
    const sections = (cast(Elf64_Shdr*)(image + header.e_shoff))[0 .. header.e_shnum];
    foreach (ref table; sections)
    {
        if (table.sh_type != SHT_SYMTAB) continue;
        const names = cast(char*) image + sections[table.sh_link].sh_offset;
        foreach (ref symbol; (cast(Elf64_Sym*)(image + table.sh_offset))[0 .. table.sh_size / Elf64_Sym.sizeof])
        {
            // On arm64, a symbol called `$d` marks the start of each section's data.
            const isVariable = (symbol.st_info & 0xf) == STT_TLS && (symbol.st_size || names[symbol.st_name] != '$');
            if (isVariable && symbol.st_shndx != SHN_UNDEF) visit(symbol.st_value, symbol.st_size);
        }
    }
    unmap(image[0 .. size]);
}
