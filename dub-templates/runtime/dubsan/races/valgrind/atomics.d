/**
 * Shows helgrind and DRD the order that `core.atomic` makes. To them an atomic operation is a plain access.
 *
 * The program is built with `overlay/atomic.d`, which calls these around each operation. Every read acquires, as a
 * fence may follow it. A write releases if its order says so, or if its thread has made a release fence. That can
 * order more than it should, and so hide a race, but never makes one up.
 */
module dubsan.races.valgrind.atomics;

import core.atomic : MemoryOrder;
import dubsan.races.detector;
import dubsan.races.schedule.loops : isLoopsOwn;
import dubsan.races.schedule.pauses : perturb, Point;

nothrow @nogc:

extern (C) Watched __override_dubsan_before_atomic(void* address, size_t size, bool reads, bool writes, MemoryOrder order)
{
    if (hidden) return Watched.no;
    const orders = !isLoopsOwn(address, size, !writes);
    if (orders) perturb(Point.atomic);
    if (orders && writes && (hasFenced || releases(order))) release(tagOf(address));
    // Helgrind would record the write, which comes after its release and so would race with what the reader does next.
    version (DubSan_helgrind) exempt(address[0 .. size]);
    hide();
    return orders && reads ? Watched.acquiring : Watched.hiding;
}

extern (C) void __override_dubsan_after_atomic(void* address, Watched watched)
{
    if (watched != Watched.no) reveal();
    if (watched == Watched.acquiring) acquire(tagOf(address));
}

extern (C) void __override_dubsan_atomic_fence(MemoryOrder order)
{
    hasFenced |= releases(order) && !hidden;
}

private:

/// What is left to do after an operation.
enum Watched : int { no, hiding, acquiring }

bool hasFenced;

bool releases(MemoryOrder order) { return order >= MemoryOrder.rel; }

/// Addresses share a bounded number of tags, since each keeps a clock for ever and DRD goes through them all.
const(void)* tagOf(const void* address)
{
    version (DubSan_drd) enum count = 251;
    else enum count = 16_381;
    __gshared ubyte[count] tags;
    return &tags[cast(size_t) address % count];
}
