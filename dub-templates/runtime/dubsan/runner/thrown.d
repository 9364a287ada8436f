/// Describes what a test threw. The stack goes as addresses: druntime's own symbolizer is slow.
module dubsan.runner.thrown;

import dubsan.runner.channel;
import dubsan.runner.code : sendFrame;
import dubsan.support.text;

version (D_BetterC)
{
    // With no exceptions, a failed assert calls the C library, whose abort would count as a crash.
    extern (C) void __assert(const char* message, const char* file, uint line)
    {
        import core.stdc.stdio : fprintf, stderr;
        import core.stdc.stdlib : abort;
        import dubsan.runner.endings : abandonTest, insideTest, speaksForTest;

        if (insideTest && speaksForTest)
        {
            send("threw", "assert", file.text, line, message.text);
            abandonTest(1);
        }
        fprintf(stderr, "%s:%u: Assertion `%s' failed.\n", file, line, message);
        abort();
    }

    extern (C) void __assert_fail(const char* message, const char* file, uint line, const char*)
    {
        __assert(message, file, line);
    }
}
else:

import dubsan.druntime.stack_traces : addressesIn;

void sendThrown(Throwable thrown)
{
    enum maxLinks = 8, maxMessage = 16 * 1024;
    auto link = thrown;
    for (size_t count; link && count < maxLinks; link = link.next, count++)
    {
        const message = link.message;
        send("threw", typeid(link).name, link.file, link.line, message[0 .. $ < maxMessage ? $ : maxMessage]);
    }
    foreach (address; addressesIn(cast(Object) thrown.info)) sendFrame(address);
}
