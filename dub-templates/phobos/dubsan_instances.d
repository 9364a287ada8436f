/**
 * Instantiates the templates of druntime that read and write the user's data. The compiler leaves out an instance that
 * druntime already has, and that one has no checks. This module is built with the checked Phobos, whose copies the
 * linker meets first. Nothing calls it.
 */
module dubsan_instances;

import core.time : ClockType, Duration, MonoTimeImpl;
import std.meta : AliasSeq;

static foreach (Element; AliasSeq!(char, wchar, dchar, ubyte, int, uint, long, ulong))
    static foreach (Array; AliasSeq!(Element[], const(Element)[], immutable(Element)[]))
        size_t hashAndCompare(Array a, const Array b, size_t seed)
        {
            return hashOf(a) + hashOf(b) + hashOf(a, seed) + hashOf(b, seed) + (a == a) + (a == b) + (a < a) + (a < b);
        }

long addAndTotal(ref Duration a, const Duration b, long factor)
{
    a += a;
    a += b;
    a -= a;
    a -= b;
    a *= factor;
    a /= factor;
    return (a + a - b).total!"hnsecs" + a.total!"usecs" + a.total!"msecs" + a.total!"seconds" + b.total!"msecs";
}

long compareAndSubtract(MonoTimeImpl!(ClockType.normal) a, const MonoTimeImpl!(ClockType.normal) b)
{
    return (a < b) + a.ticks + (a - b).total!"hnsecs";
}

static foreach (Key; AliasSeq!(string, wstring, dstring, const(char)[], immutable(ubyte)[]))
    bool insertAndFind(int[Key] table, Key key, const Key other)
    {
        table[key] = 1;
        return key in table && other in table && table.remove(key);
    }
