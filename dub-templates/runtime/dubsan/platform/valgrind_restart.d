/// Has a copy of the test binary that a test starts run under Valgrind, as its parent does.
module dubsan.platform.valgrind_restart;

import core.stdc.stdio : fopen, fread;
import core.stdc.stdlib : calloc, getenv;
import core.stdc.string : strdup, strlen, strtok;
import core.sys.posix.unistd : _exit, execv;
import dubsan.platform.linux : executablePath;
import dubsan.platform.valgrind : request;

/// Does not return if this process should be under Valgrind and is not.
void restartUnderValgrind() nothrow @nogc
{
    enum runningOnValgrind = 0x1001, unavailable = 69;
    const lines = getenv("DUB_SANITIZE_VALGRIND");
    if (!lines || request(runningOnValgrind)) return;

    // A C constructor in D takes no parameters, so the arguments come from the kernel.
    enum room = 4 << 20; // Linux allows less, unless the stack limit is raised
    auto arguments = cast(char*) calloc(room + 1, 1);
    auto file = fopen("/proc/self/cmdline", "re");
    if (!file) _exit(unavailable);
    const size = fread(arguments, 1, room, file);

    auto command = cast(const(char)**) calloc(strlen(lines) + size + 2, (char*).sizeof);
    size_t length;
    for (auto word = strtok(strdup(lines), "\n"); word; word = strtok(null, "\n")) command[length++] = word;
    char[4096] program = void;
    command[length++] = executablePath(program).ptr;
    foreach (at; 1 .. size)
        if (!arguments[at - 1]) command[length++] = arguments + at;
    execv(command[0], command);
    _exit(unavailable); // it must not go on unchecked
}
