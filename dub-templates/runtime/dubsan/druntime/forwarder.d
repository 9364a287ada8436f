/// A collector that forwards to the program's own, and lets a checker act around each call.
/// Its methods are generated, because the `GC` interface changes between druntime versions.
module dubsan.druntime.forwarder;

import core.gc.gcinterface : BlkAttr, BlkInfo, GC;
import core.internal.gc.impl.proto.gc : ProtoGC;
static import core.internal.gc.proxy;

/**
 * Stands in front of whichever collector the program selects, `gcopt=gc:` included.
 *
 * Every static member of `Policy` is optional:
 * $(UL
 * $(LI `attach(GC inner)`: called once, when the collector has been made and before its first use.)
 * $(LI `detach()`: called as druntime ends, just before the collector is destroyed.)
 * $(LI `stillInUse()`: asked after that. If true, the collector is not destroyed.)
 * $(LI `enter()` and `leave()`: called around every method, even one that throws an `Error`.)
 * $(LI `fresh(void[] memory, bool finalizable)`: given each block as it is handed out, and what a block gains
 *      in place, as long as `watching()` is true.)
 * $(LI a function named after a `GC` method, taking `(GC inner, ...)`: called in that method's place.)
 * )
 */
final class Forwarder(Policy) : GC
{
    /// The program's own collector, or null before its first use.
    __gshared GC inner;

    /// Call from a `pragma(crt_constructor)`, before druntime makes its collector.
    static void install() nothrow @nogc
    {
        // druntime tells its placeholder collector when the real one is in place. That is the one moment
        // that comes after every choice of collector and before every allocation.
        static final class Placeholder : ProtoGC
        {
            override void transferRangesAndRoots()
            {
                Forwarder.takeOver();
                super.transferRangesAndRoots();
            }
        }

        if (auto placeholder = cast(ProtoGC) current)
            *cast(void**) placeholder = typeid(Placeholder).vtbl.ptr;
        else
            takeOver(); // an earlier C constructor has allocated
    }

    /// Stands in front of `collector` from now on.
    static void takeOver(GC collector = current) nothrow @nogc
    {
        inner = collector;
        current = instance;
        static if (__traits(hasMember, Policy, "attach"))
            Policy.attach(inner);
    }

    /// Whether druntime's calls come here. Starts the collector if nothing has allocated yet.
    static bool active() nothrow @nogc
    {
        gc_init_nothrow();
        return inner !is null && current is instance;
    }

    ~this()
    {
        static if (__traits(hasMember, Policy, "detach"))
            Policy.detach();
        static if (__traits(hasMember, Policy, "stillInUse"))
            if (Policy.stillInUse)
                return;
        destroy(inner);
    }

    static foreach (name; __traits(allMembers, GC))
        mixin(`Result!name `, name, `(Parameters!name args) @trusted nothrow @nogc`,
            name == "rootIter" || name == "rangeIter" ? " @property" : "", `
            {
                alias Call = typeof(return) function(typeof(args)) nothrow @nogc;
                return (cast(Call) &guarded!(name, typeof(args)))(args);
            }`);

private:
    __gshared Forwarder instance = new Forwarder;

    static Result!name guarded(string name, Args...)(Args args)
    {
        static if (__traits(hasMember, Policy, "enter"))
        {
            // Compilers drop the cleanup around a nothrow call, yet a collector throws Errors.
            alias Throwing = Result!name function(Args);
            Policy.enter();
            scope (exit) Policy.leave();
            try
                return (cast(Throwing) &observed!(name, Args))(args);
            catch (Error error)
                throw error;
        }
        else
            return observed!name(args);
    }

    static Result!name observed(string name, Args...)(Args args)
    {
        enum watching = __traits(hasMember, Policy, "fresh");
        static if (watching)
            if (!Policy.watching)
                return call!name(args);
        static if (watching && (name == "malloc" || name == "calloc" || name == "qalloc"))
        {
            auto result = call!name(args);
            static if (name == "qalloc")
                gained(BlkInfo.init, result);
            else
                gained(BlkInfo.init, blockAt(result));
            return result;
        }
        else static if (watching && name == "realloc")
        {
            const before = blockAt(args[0]);
            auto result = call!name(args);
            gained(before, blockAt(result));
            return result;
        }
        else static if (watching && (name == "extend" || name == "expandArrayUsed" || name == "reserveArrayCapacity"))
        {
            auto start = cast(void*) args[0];
            const before = blockAt(start);
            auto result = call!name(args);
            gained(before, blockAt(start));
            return result;
        }
        else
            return call!name(args);
    }

    static Result!name call(string name, Args...)(Args args)
    {
        static if (__traits(hasMember, Policy, name))
            return __traits(getMember, Policy, name)(inner, args);
        else
            return __traits(getMember, inner, name)(args);
    }

    static BlkInfo blockAt()(void* p)
    {
        return inner.query(p); // not sizeOf: an array's data may start inside its block
    }

    static void gained()(const BlkInfo before, BlkInfo after)
    {
        const kept = after.base is before.base ? before.size : 0;
        if (after.size > kept)
            Policy.fresh(after.base[kept .. after.size], (after.attr & BlkAttr.FINALIZE) != 0);
    }
}

private:

extern (C) void gc_init_nothrow() nothrow @nogc;

alias current = __traits(getMember, core.internal.gc.proxy, "_instance");

template Result(string name)
{
    static if (is(typeof(&__traits(getMember, GC, name)) Method : Method*) && is(Method R == return))
        alias Result = R;
}

template Parameters(string name)
{
    static if (is(typeof(&__traits(getMember, GC, name)) Method : Method*) && is(Method P == function))
        alias Parameters = P;
}
