/// The first of our code to run, before druntime starts. Without a runner in the environment it does nothing,
/// and the binary behaves as under `dub test`.
module dubsan.core.start;

import core.stdc.stdlib : getenv;
import core.sys.posix.stdlib : unsetenv;
import core.sys.posix.unistd : _exit, getcwd, getpid, readlink;
import dubsan.core.endings : noteSignalHandlers;
import dubsan.core.entries : watchEntries;
import dubsan.core.forking : noteOpenFiles;
import dubsan.core.port;

/// Whether a runner started this process.
__gshared bool serving;

pragma(crt_constructor) extern (C) void dubsan_start() nothrow @nogc
{
    // dub sets DUB_PACKAGES_USED for a recipe's commands; what they run is not the test run.
    if (auto port = getenv("DUB_SANITIZE_LAUNCH"))
        if (!getenv("DUB_PACKAGES_USED")) describeLaunch(port.text);

    watchEntries();
    auto port = getenv("DUB_SANITIZE_PORT");
    if (!port) return;
    connect(port.text);
    unsetenv("DUB_SANITIZE_PORT"); // a test may start this binary again
    serving = true;
    noteSignalHandlers();
    noteOpenFiles();
    version (D_BetterC) {} else
    {
        import core.gc.config : config;

        config.parallel = 0; // a fork loses the collector's marking threads
    }
    send("started");
}

private:

extern (C) extern __gshared const char** environ;

/// dub started us: tell the runner how, then stand in for the tests until they are over, so that the
/// recipe's `postRunCommands` wait for them.
void describeLaunch(const(char)[] port) nothrow @nogc
{
    connect(port);
    for (size_t i; environ[i]; i++) send("variable", environ[i].text);
    char[4096] program = void, directory = void;
    const length = readlink("/proc/self/exe", program.ptr, program.length);
    send("launched", getpid(), program[0 .. length < 0 ? 0 : length], getcwd(directory.ptr, directory.length).text);
    Command exit = void;
    exit.receive();
    _exit(cast(int) exit.number(0));
}
