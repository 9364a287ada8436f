/**
 * Whichever thread drops the last copy of a `File` closes it. The count that puts this after the other threads'
 * uses is a precompiled atomic. Showing it would order all threads that print, so the closing goes unchecked.
 */
module dubsan.races.files;

import dubsan.platform.hook : original;
import dubsan.races.detector;
import std.stdio : File;

extern (C):

pragma(mangle, "__wrap_" ~ File.__dtor.mangleof) void destruct(void* file) { unchecked!destruct(file); }
pragma(mangle, "__wrap_" ~ File.detach.mangleof) void detach(void* file) { unchecked!detach(file); }
pragma(mangle, "__wrap_" ~ File.opAssign.mangleof)
void* assign(void* file, void* from) { return unchecked!assign(file, from); }

private extern (D) auto unchecked(alias wrapper, Args...)(Args args)
{
    hide();
    scope (exit) reveal();
    return (cast(typeof(&wrapper)) &original!wrapper)(args);
}
