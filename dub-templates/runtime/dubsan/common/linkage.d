/// Linker-level tools: weak symbols, and standing in for a function of libc or of a shared druntime.
module dubsan.common.linkage;

/// `@weak` lets another definition of the symbol win.
public import core.attribute : weak;

/**
 * The definition of C function `name` that ours hides: the next one in the dynamic linker's search order.
 * Null if there is none, as with a static druntime. Looked up on first use, so make that use outside
 * signal handlers.
 */
Function next(string name, Function)() nothrow @nogc @trusted
{
    import core.sys.linux.dlfcn : dlsym, RTLD_NEXT;

    __gshared Function found;
    if (found is null)
        found = cast(Function) dlsym(RTLD_NEXT, name);
    return found;
}

/// Whether shared libraries that call `name` reach `ours`, that is, whether the executable exports it.
bool interposed(const(char)* name, const void* ours) nothrow @nogc @trusted
{
    import core.sys.linux.dlfcn : dlsym, RTLD_DEFAULT;

    return dlsym(RTLD_DEFAULT, name) is ours;
}
