/// Reads the stack trace that druntime keeps in a `Throwable`, without its slow symbolizer.
module dubsan.druntime.stack_traces;

import dubsan.druntime.finalizer_errors : takeFinalizerErrorStack;
import dubsan.support.text : contains;

/// The addresses in druntime's default trace, each inside its call instruction.
const(void*)[] addressesIn(Object info)
{
    const stack = takeFinalizerErrorStack();
    if (stack.length && (!info || typeid(info).name.contains("SuppressTraceInfo"))) return stack;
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

private const(void*)[] addresses(alias owner, string type, string array, string count)(Object info)
{
    static if (is(typeof(__traits(getMember, __traits(getMember, owner, type).init, array))))
    {
        alias Info = __traits(getMember, owner, type);
        // By name: a shared druntime need not export the type information of a private class.
        const name = info ? typeid(info).name : "";
        if (name.length > type.length && name[$ - type.length .. $] == type)
        {
            auto trace = cast(Info) cast(void*) info;
            return cast(void*[]) __traits(getMember, trace, array)[0 .. __traits(getMember, trace, count)];
        }
    }
    return null;
}
