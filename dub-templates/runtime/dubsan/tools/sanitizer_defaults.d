/**
 * Replaces the functions through which a program can configure a sanitizer from inside. Any of them could turn
 * a check off, so options come only from the environment, where the command sifts them, and suppressions only
 * from the files that it is given.
 */
module dubsan.tools.sanitizer_defaults;

import core.attribute : weak;

/// A shared ASan refuses to start behind any preloaded library. The self-test tells whether one does harm.
private enum valueOf(string hook) = hook == "asan_default_options" ? "verify_asan_link_order=0" : "";

static foreach (hook; ["asan_default_options", "lsan_default_options", "tsan_default_options", "ubsan_default_options",
        "asan_default_suppressions", "lsan_default_suppressions", "tsan_default_suppressions"])
{
    mixin(`export extern (C) const(char)* __override___`, hook, `() nothrow @nogc { return valueOf!hook; }`);
    // If only a shared library defines the name, GNU ld discards its replacement as unused.
    mixin(`@weak export extern (C) const(char)* __`, hook, `() nothrow @nogc { return valueOf!hook; }`);
}
