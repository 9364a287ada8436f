/// Shows `dubsan.races.tsan.fences` and `dubsan.races.schedule` each atomic operation on its way to TSan.
module dubsan.races.tsan.atomics;

import core.bitop : bsf;
import core.internal.traits : AliasSeq;
import core.volatile : volatileLoad;
import dubsan.races.detector : hidden, hide, reveal;
import dubsan.races.detector.tsan : popFrame, pushFrame;
import dubsan.races.schedule.loops : isLoopsOwn;
import dubsan.races.schedule.pauses : endsSpin, perturb, perturbAfterLoad, Point;
import dubsan.races.tsan.callers : returnAddress;
import dubsan.races.tsan.fences;

/// It travels in the same registers as a 128-bit integer.
struct Pair { ulong low, high; }

static foreach (T; AliasSeq!(ubyte, ushort, uint, ulong, Pair))
{
    mixin Wrap!(T, "load", T, Order);
    mixin Wrap!(T, "store", void, T, Order);
    static foreach (name; ["exchange", "fetch_add", "fetch_sub", "fetch_and", "fetch_or", "fetch_xor"])
        mixin Wrap!(T, name, T, T, Order);
    static foreach (name; ["compare_exchange_strong", "compare_exchange_weak"])
        mixin Wrap!(T, name, int, T*, T, Order, Order);
    mixin Wrap!(T, "compare_exchange_val", T, T, T, Order, Order);
}

/// Wraps an operation on a `T`. Its `Parameters` follow the address, and end in its order, or in one for success
/// and one for failure.
private mixin template Wrap(T, string operation, Result, Parameters...)
{
    enum symbol = "__tsan_atomic" ~ ["8", "16", "32", "64", "128"][bsf(T.sizeof)] ~ "_" ~ operation;

    pragma(mangle, "__real_" ~ symbol) extern (C) Result inTsan(T*, Parameters) nothrow @nogc;

    pragma(mangle, "__wrap_" ~ symbol) extern (C) Result wrapper(T* address, Parameters arguments) nothrow @nogc
    {
        pushFrame(returnAddress(0)); // TSan would see only this function as the caller
        scope (exit) popFrame();
        if (!hidden && isLoopsOwn(address, T.sizeof, operation == "load"))
        {
            arguments[$ - 1] = Order.relaxed;
            return inTsan(address, arguments);
        }
        static if (operation != "load")
        {
            perturb(Point.atomic);
            beforeWrite(address);
        }
        static if (operation == "store")
            inTsan(address, arguments);
        else
        {
            // TSan remembers four accesses for each 8 bytes. The load that ends a spin would push out one of a
            // neighbour's just before that is raced with, and the spin's earlier loads have been checked.
            static if (operation == "load" && T.sizeof < 8)
                const isUnchecked = !hidden && endsSpin(address, volatileLoad(address));
            else
                enum isUnchecked = false;
            if (isUnchecked)
                hide();
            auto result = inTsan(address, arguments);
            if (isUnchecked)
                reveal();
            static if (operation == "compare_exchange_val")
                afterRead(address, result is arguments[0] ? arguments[$ - 2] : arguments[$ - 1]);
            else static if (Parameters.length == 4)
                afterRead(address, result ? arguments[$ - 2] : arguments[$ - 1]);
            else
                afterRead(address, arguments[$ - 1]);
            static if (operation == "load" && is(T : ulong))
                perturbAfterLoad(address, result);
            return result;
        }
    }
}
