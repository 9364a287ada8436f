/**
 * Checks the data that a function without instrumentation is about to read. This module is built with the checked
 * Phobos, so its own reads are the check.
 */
module dubsan_reading;

/// Has the linker send the calls of `wrapped` here, where each array among the arguments is read first. For a method,
/// mix this into a struct of the same layout, which is then read too.
mixin template ReadsItsData(alias wrapped)
{
    import std.traits : FunctionTypeOf;

    static if (is(FunctionTypeOf!wrapped Parameters == function) && is(FunctionTypeOf!wrapped Result == return))
    {
        pragma(mangle, "__real_" ~ wrapped.mangleof) Result original(Parameters);

        pragma(mangle, "__wrap_" ~ wrapped.mangleof) Result wrapper(Parameters arguments)
        {
            static if (is(typeof(this))) read((cast(ubyte*) &this)[0 .. this.sizeof]);
            foreach (argument; arguments)
                static if (is(typeof(argument) : const(void)[])) read(cast(const(ubyte)[]) argument);
            return original(arguments);
        }
    }
}

/// Reads enough of `data` to touch every red zone in it, none of which is shorter than 16 bytes.
void read(const ubyte[] data)
{
    for (size_t i; i < data.length; i += 16) lastRead = data[i];
    if (data.length) lastRead = data[$ - 1];
}

/// Keeps the reads from being dropped.
uint lastRead;
