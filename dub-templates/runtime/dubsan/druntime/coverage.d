/// The line counters of a program that is built with `-cov`.
module dubsan.druntime.coverage;

/// `rt.cover.Cover`, whose source the compilers do not ship.
struct CoveredModule
{
    string file;
    size_t[2] executableLines;
    uint[] counts;
    ubyte minPercent;
}

pragma(mangle, "_D2rt5cover5gdataASQrQq5Cover") extern __gshared CoveredModule[] modules;
