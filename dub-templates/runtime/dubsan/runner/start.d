/// Connects to the command before druntime starts. Without its variables in the environment it does nothing, and the
/// binary behaves as under `dub test`.
module dubsan.runner.start;

import core.stdc.stdlib : getenv;
import core.sys.posix.stdlib : unsetenv;
import core.sys.posix.unistd : _exit, getcwd, getpid;
import dubsan.platform.linux : executablePath;
import dubsan.runner.channel;
import dubsan.runner.endings : noteSignalHandlers, takeQuestions;
import dubsan.runner.entries : watchEntries;
import dubsan.runner.forking : noteOpenFiles;
import dubsan.runner.leftovers : prepareLeftovers;
import dubsan.support.text;

/// Whether the command started this process.
__gshared bool serving;

/// Call from a C constructor.
void startRunner() nothrow @nogc
{
    // dub sets DUB_PACKAGES_USED for a recipe's commands; what they run is not the test run.
    if (auto channel = getenv("DUB_SANITIZE_LAUNCH"))
        if (!getenv("DUB_PACKAGES_USED")) describeLaunch(channel.text);

    watchEntries();
    auto channel = getenv("DUB_SANITIZE_PORT");
    if (!channel) return;
    connect(channel.text);
    unsetenv("DUB_SANITIZE_PORT"); // a test may start this binary again
    serving = true;
    noteSignalHandlers();
    takeQuestions();
    noteOpenFiles();
    prepareLeftovers();
    version (D_BetterC) {} else
    {
        import core.gc.config : config;

        config.parallel = 0; // a fork loses the collector's marking threads
    }
    send("started");
}

private:

extern (C) extern __gshared const char** environ;

/// dub started us: tell the command how, then wait until the tests are over, so that the
/// recipe's `postRunCommands` wait for them.
void describeLaunch(const(char)[] channel) nothrow @nogc
{
    connect(channel);
    for (size_t i; environ[i]; i++) send("variable", environ[i].text);
    char[4096] program = void, directory = void;
    send("launched", getpid(), executablePath(program), getcwd(directory.ptr, directory.length).text);
    ReceivedOrder exit = void;
    exit.receive();
    _exit(cast(int) exit.number(0));
}
