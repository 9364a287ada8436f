/// Adds up the line counts of all workers. Without this, only the last worker's would be written.
module dubsan.runner.coverage;

nothrow @nogc:

version (DubSanCoverage)
{
    version (GNU) version = Gcov;
    else version = Druntime;
}

/// Moves this process's counts to the totals that all processes share.
void saveCoverage()
{
    version (Gcov)
    {
        __gcov_dump(); // merges into the files on disk
        __gcov_reset();
    }
    version (Druntime) eachCounter((ref own, ref total) {
        import core.atomic : atomicOp;

        if (own) atomicOp!"+="(total, own);
        own = 0;
    });
}

/// Takes the totals back, for druntime to write when it shuts down.
void restoreCoverage()
{
    version (Druntime) eachCounter((ref own, ref total) { own += total; });
}

private:

version (Gcov) extern (C)
{
    void __gcov_dump();
    void __gcov_reset();
}

version (Druntime)
{
    import dubsan.druntime.coverage : modules;

    void eachCounter(void function(ref uint own, ref shared uint total) nothrow @nogc visit)
    {
        __gshared shared(uint)* totals;
        if (!totals) totals = mapTotals();
        auto total = totals;
        foreach (ref covered; modules)
            foreach (ref own; covered.counts) visit(own, *total++);
    }

    shared(uint)* mapTotals()
    {
        import core.sys.posix.fcntl : O_CREAT, O_RDWR;
        import core.sys.posix.sys.mman;
        import core.sys.posix.unistd : _exit, close, ftruncate;
        import dubsan.runner.channel : lostRunner, openInChannel;

        size_t size = uint.sizeof;
        foreach (ref covered; modules) size += covered.counts.length * uint.sizeof;
        const fd = openInChannel("../coverage", O_RDWR | O_CREAT);
        if (ftruncate(fd, size)) _exit(lostRunner);
        auto totals = mmap(null, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (totals is MAP_FAILED) _exit(lostRunner);
        close(fd);
        return cast(shared uint*) totals;
    }
}
