/// Adds lines and stacks to the report that a sanitizer is writing, or to Valgrind's as messages.
module dubsan.tools.report;

import core.stdc.stdio : snprintf;
import core.sys.posix.sys.stat : fstat, stat, stat_t;
import core.sys.posix.unistd : write;
import dubsan.platform.linux : executablePath;
import dubsan.platform.objects : locationOf;
import dubsan.platform.valgrind : printMessage;

nothrow @nogc:

struct Report
{
    private int file;

nothrow @nogc:
    /// Finds the sanitizer's own descriptor: it does not append, so it would write over what came through another.
    version (DubSan_memcheck) static Report current() { return Report.init; }
    else static Report current()
    {
        enum standardError = 2, highest = 1 << 16;
        stat_t wanted, found;
        const path = __sanitizer_get_report_path();
        if (path && !stat(path, &wanted))
            foreach (file; 0 .. highest)
                if (!fstat(file, &found) && found.st_ino == wanted.st_ino && found.st_dev == wanted.st_dev)
                    return Report(file);
        return Report(standardError);
    }

    /// Valgrind's reports are complete when we learn of them. What is printed here goes with each error in `memory`.
    version (DubSan_memcheck) static Report about(const void[] memory)
    {
        current.print("About %zu bytes at %p:\n", memory.length, memory.ptr);
        return current;
    }

    void print(Args...)(const char* format, Args args) const
    {
        char[4200] line = void;
        const size_t length = snprintf(line.ptr, line.length, format, args);
        version (DubSan_memcheck)
        {
            char[2 * line.length] escaped = void;
            size_t end;
            foreach (character; line[0 .. length < line.length ? length + 1 : line.length])
                foreach (_; 0 .. character == '%' ? 2 : 1) escaped[end++] = character;
            printMessage(escaped.ptr);
        }
        else write(file, line.ptr, length < line.length ? length : line.length - 1);
    }

    void printStack(const size_t[] returnAddresses) const
    {
        char[4096] buffer = void;
        const program = executablePath(buffer);
        foreach (i, address; returnAddresses)
        {
            const call = locationOf(cast(void*) address - 1);
            print("    #%zu %p (%s+0x%zx)\n", i, address - 1, call.path.length ? call.path.ptr : program.ptr, call.offset);
        }
        print("%c", '\n');
    }
}

private extern (C) const(char)* __sanitizer_get_report_path();
