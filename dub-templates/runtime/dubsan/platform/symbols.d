/// Reads the symbol tables of ELF files.
module dubsan.platform.symbols;

import core.stdc.stdio : SEEK_END;
import core.stdc.string : strlen;
import core.sys.linux.elf;
import core.sys.posix.fcntl : O_RDONLY, open;
import core.sys.posix.sys.mman : MAP_FAILED, MAP_PRIVATE, PROT_READ;
import core.sys.posix.unistd : close, lseek;
import dubsan.platform.linux : ownExecutable;
import dubsan.platform.memory : map, mapUnseen;

nothrow @nogc:

/// A function as a symbol table has it.
struct Symbol
{
    const(char)[] name; /// mangled, and empty if there is no such function
    size_t offset, size;
}

/// The functions of one file, listed by the stretch of code in which each starts.
struct SymbolTable
{
    private enum stretch = 1024;
    private const(Elf64_Sym)[] symbols;
    private const(char)* names;
    private uint[] firstIn, nextAfter; // indexes into `symbols`, where 0 is no symbol
    private size_t largest;

nothrow @nogc:
    /// Maps the file of a `LoadedObject` for good. The table is empty if that fails.
    this(const char[] path)
    {
        const file = open(path.length ? path.ptr : ownExecutable.ptr, O_RDONLY);
        if (file < 0) return;
        const image = mapUnseen(null, lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file, 0);
        close(file);
        if (image is MAP_FAILED) return;

        const header = cast(Elf64_Ehdr*) image;
        const sections = (cast(Elf64_Shdr*)(image + header.e_shoff))[0 .. header.e_shnum];
        size_t codeEnd;
        foreach (ref section; sections)
        {
            if (section.sh_flags & SHF_EXECINSTR && section.sh_addr + section.sh_size > codeEnd)
                codeEnd = section.sh_addr + section.sh_size;
            if (section.sh_type != SHT_SYMTAB && (section.sh_type != SHT_DYNSYM || symbols.length)) continue;
            symbols = (cast(Elf64_Sym*)(image + section.sh_offset))[0 .. section.sh_size / Elf64_Sym.sizeof];
            names = cast(char*) image + sections[section.sh_link].sh_offset;
        }
        if (!symbols.length) return;
        firstIn = map!uint(codeEnd / stretch + 1);
        nextAfter = map!uint(symbols.length);
        foreach_reverse (index, ref symbol; symbols)
        {
            if ((symbol.st_info & 0xf) != STT_FUNC || !symbol.st_size || symbol.st_value >= codeEnd) continue;
            nextAfter[index] = firstIn[symbol.st_value / stretch];
            firstIn[symbol.st_value / stretch] = cast(uint) index;
            if (symbol.st_size > largest) largest = symbol.st_size;
        }
    }

    Symbol functionAt(size_t offset) const
    {
        if (offset / stretch >= firstIn.length) return Symbol.init;
        foreach_reverse (first; firstIn[(offset > largest ? offset - largest : 0) / stretch .. offset / stretch + 1])
            for (uint index = first; index; index = nextAfter[index])
            {
                const symbol = &symbols[index], name = names + symbol.st_name;
                if (offset - symbol.st_value < symbol.st_size) return Symbol(name[0 .. strlen(name)], symbol.st_value, symbol.st_size);
            }
        return Symbol.init;
    }
}
