/**
 * Gives a copy of the test binary our settings back, when a test has started it with an environment of its own. It
 * would otherwise run without Valgrind, or send a sanitizer's reports where no one reads them.
 */
module dubsan.platform.lost_settings;

import core.stdc.stdio : fclose, FILE, fopen, fscanf, snprintf;
import core.stdc.stdlib : free, getenv;
import core.stdc.string : strdup, strncmp;
import core.sys.posix.stdio : getdelim;
import core.sys.posix.stdlib : putenv;
import core.sys.posix.unistd : _exit, execv, getppid;
import dubsan.platform.linux : executablePath;

nothrow @nogc:

/// Does not return if the settings were missing and an ancestor has them. A sanitizer has read its options by now, so
/// the program starts again.
void recoverLostSettings()
{
    if (hasSettings || getenv("DUB_SANITIZE_LAUNCH")) return;
    for (int process = getppid(); process > 1; process = parentOf(process))
    {
        bool isChecked;
        eachVariableOf(process, (variable) { isChecked |= variable.startsWith(mark ~ "="); });
        if (!isChecked) continue;
        eachVariableOf(process, (variable) {
            foreach (setting; settings)
                if (variable.startsWith(setting)) putenv(strdup(variable));
        });
        enum unavailable = 69;
        char[4096] program = void;
        // The kernel leaves the count of arguments, and then the arguments, where the stack begins.
        if (hasSettings) execv(executablePath(program).ptr, cast(char**) __libc_stack_end + 1);
        _exit(unavailable); // it must not go on unchecked
    }
}

private:

/// Every process that the command starts has this.
enum mark = "DUB_SANITIZE_GC";

static immutable string[8] settings = [
    mark ~ "=", "DUB_SANITIZE_LEAKS=", "DUB_SANITIZE_STRESS=", "DUB_SANITIZE_SEED=", "DUB_SANITIZE_VALGRIND=",
    "ASAN_OPTIONS=", "LSAN_OPTIONS=", "TSAN_OPTIONS=",
];

extern (C) extern __gshared void* __libc_stack_end;

bool hasSettings() { return getenv(mark) !is null; }

bool startsWith(const char* text, string prefix) { return strncmp(text, prefix.ptr, prefix.length) == 0; }

FILE* openFileOf(int process, const char* name)
{
    char[64] path = void;
    snprintf(path.ptr, path.length, "/proc/%d/%s", process, name);
    return fopen(path.ptr, "re");
}

/// Visits each `NAME=value` with which `process` was started.
void eachVariableOf(int process, scope void delegate(const char*) nothrow @nogc visit)
{
    auto file = openFileOf(process, "environ");
    if (!file) return;
    char* variable;
    for (size_t room; getdelim(&variable, &room, 0, file) > 0;) visit(variable);
    free(variable);
    fclose(file);
}

/// 0 if the system does not say.
int parentOf(int process)
{
    auto file = openFileOf(process, "status");
    if (!file) return 0;
    int parent;
    while (fscanf(file, " PPid: %d", &parent) == 0 && fscanf(file, "%*[^\n]") == 0) {}
    fclose(file);
    return parent;
}
