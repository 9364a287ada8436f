/// Describes what a test threw. The stack goes as addresses: druntime's own symbolizer is slow.
module dubsan.core.thrown;

import dubsan.core.code : sendFrame;
import dubsan.core.port;

version (D_BetterC)
{
    // With no exceptions, a failed assert calls the C library, whose abort would count as a crash.
    extern (C) void __assert(const char* message, const char* file, uint line)
    {
        import core.stdc.stdio : fprintf, stderr;
        import core.stdc.stdlib : abort;
        import dubsan.core.endings : abandonTest, insideTest, speaksForTest;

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

void sendThrown(Throwable thrown)
{
    enum maxLinks = 8, maxMessage = 16 * 1024;
    auto link = thrown;
    for (size_t count; link && count < maxLinks; link = link.next, count++)
    {
        const message = link.message;
        send("threw", typeid(link).name, link.file, link.line, message[0 .. $ < maxMessage ? $ : maxMessage]);
    }
    foreach (address; trace(cast(Object) thrown.info)) sendFrame(address);
}

private:

/// The addresses in druntime's default trace, each inside its call instruction.
const(void*)[] trace(Object info)
{
    version (GNU)
    {
        static import gcc.backtrace;

        return addresses!(gcc.backtrace, "LibBacktrace", "pcs", "numPCs")(info);
    }
    else
    {
        static import core.runtime;

        return addresses!(core.runtime, "DefaultTraceInfo", "callstack", "numframes")(info);
    }
}

const(void*)[] addresses(alias owner, string type, string array, string count)(Object info)
{
    static if (is(typeof(__traits(getMember, __traits(getMember, owner, type).init, array))))
    {
        alias Trace = __traits(getMember, owner, type);
        // By name: a shared druntime need not export the type information of a private class.
        const name = info ? typeid(info).name : "";
        if (name.length > type.length && name[$ - type.length .. $] == type)
        {
            auto trace = cast(Trace) cast(void*) info;
            return cast(void*[]) __traits(getMember, trace, array)[0 .. __traits(getMember, trace, count)];
        }
    }
    return null;
}
