/// The requests of `dubsan.races.detector`, from `helgrind.h` and `drd.h`.
module dubsan.races.detector.valgrind;

import dubsan.platform.valgrind;

nothrow @nogc:

void release(const void* tag)
{
    request(Helgrind.happensBefore, tag);
}

void acquire(const void* tag)
{
    request(Helgrind.happensAfter, tag);
}

void forget(const void[] memory)
{
    request(Helgrind.cleanMemory, memory.ptr, memory.length);
}

void exempt(const void[] memory)
{
    request(Helgrind.makeUntracked, memory.ptr, memory.length);
}

/// Helgrind goes on recording the accesses of a thread whose reports are off.
void watchThisThread(bool watched)
{
    watched ? unmuteErrors() : muteErrors();
    version (DubSan_drd)
    {
        request(Drd.recordLoads, watched);
        request(Drd.recordStores, watched);
    }
}

private:

/// DRD answers these too.
enum Helgrind : size_t
{
    cleanMemory = toolBase!"HG",
    happensBefore = cleanMemory + 256 + 33,
    happensAfter,
    makeUntracked = cleanMemory + 256 + 39,
}

enum Drd : size_t
{
    recordLoads = toolBase!"DR" + 6,
    recordStores,
}
