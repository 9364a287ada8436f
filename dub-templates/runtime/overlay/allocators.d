// Appended to Phobos's regions, free lists and bitmapped blocks, whose methods are edited to call these templates.
// They poison the memory that an allocator holds and has not handed out. No block moves, and no type changes.
//
// A mark that outlived its allocator would be a false alarm. So memory is marked only if a destructor is to give it
// back, or if `free` will wipe the marks. A buffer that the program has lent may be the program's again at any time.

private template DubSan()
{
    import std.traits : TemplateOf, Unqual;

pure nothrow @nogc @trusted:
    // A shared library may be loaded by a program that does not have our runtime.
    version (LDC) enum weakly = "pragma(LDC_extern_weak)";
    else enum weakly = "import core.attribute : weak; @weak";
    mixin(weakly, q{{
        pragma(mangle, "dubsan_poison") extern (C) void poisonAt(void*, size_t) pure nothrow @nogc;
        pragma(mangle, "dubsan_unpoison") extern (C) void unpoisonAt(void*, size_t) pure nothrow @nogc;
    }});

    void poison(scope const void[] memory)
    {
        if (!__ctfe && memory.length && &poisonAt !is null) poisonAt(cast(void*) memory.ptr, memory.length);
    }

    void unpoison(scope const void[] memory)
    {
        if (!__ctfe && memory.length && &unpoisonAt !is null) unpoisonAt(cast(void*) memory.ptr, memory.length);
    }

    enum isNamed(Type, string name) = is(typeof(__traits(identifier, Type))) && __traits(identifier, Type) == name;

    /// Whether `Allocator` is a region or a bitmapped block that has its store from a parent, and returns it.
    template isMarkedArena(Allocator)
    {
        static if (isNamed!(Allocator, "Region") || isNamed!(Allocator, "SharedRegion")
            || isNamed!(Allocator, "BitmappedBlock") || isNamed!(Allocator, "SharedBitmappedBlock"))
        {
            static if (is(typeof(Allocator.parent) Parent))
                enum isMarkedArena = !isNamed!(Parent, "NullAllocator") && __traits(hasMember, Parent, "deallocate")
                    // Two threads must not mark one granule.
                    && (!is(Allocator == shared) || Allocator.alignment >= 8);
            else enum isMarkedArena = false;
        }
        else enum isMarkedArena = false;
    }
}

/// For a region or a bitmapped block.
private struct DubSanArena(Self)
{
    alias marks = DubSan!();

static pure nothrow @nogc @trusted:
    void start()(ref Self self) { reclaim(self, store(self)); }
    void end()(ref Self self) { static if (marks.isMarkedArena!Self) marks.unpoison(store(self)); }
    void handOut()(scope const void[] block) { static if (marks.isMarkedArena!Self) marks.unpoison(block); }

    void reclaim()(ref Self self, scope const void[] block)
    {
        static if (marks.isMarkedArena!Self)
        {
            const all = store(self), end = block.ptr + block.length, limit = all.ptr + all.length;
            if (all.ptr <= block.ptr && block.ptr < limit) marks.poison(block.ptr[0 .. (end < limit ? end : limit) - block.ptr]);
        }
    }

    void reclaimAll()(ref Self self, bool growsDownwards)
    {
        with (fieldsOf(self))
            reclaim(self, growsDownwards ? between(_current, _end) : between(_begin, _current));
    }

private:
    /// The part that is marked. A store may be far larger than the memory that is ever used.
    const(void)[] store()(ref Self self)
    {
        enum most = 64 << 20;
        static if (__traits(hasMember, Self, "_payload")) const all = cast(const(void)[]) self._payload;
        else const all = between(fieldsOf(self)._begin, fieldsOf(self)._end);
        return all[0 .. $ < most ? $ : most];
    }

    ref fieldsOf()(return ref Self self)
    {
        static if (__traits(hasMember, Self, "_impl")) return self._impl;
        else return self;
    }

    const(void)[] between(Pointer)(Pointer from, Pointer to) { return (cast(void*) from)[0 .. to - from]; }
}

/// For a `FreeList`. A free block is poisoned whole, and its link is unpoisoned just before the list uses it.
private struct DubSanFreeList(Parent, size_t maxSize)
{
    alias marks = DubSan!();

    /// `free` wipes the marks, and `realloc` does not trip over them.
    enum isOverMalloc = marks.isNamed!(Parent, "Mallocator") && maxSize != unbounded;

    /// A parent's `deallocateAll` takes the blocks back behind the list's back.
    enum isMarked = maxSize != unbounded && __traits(hasMember, Parent, "deallocate")
        && (!__traits(hasMember, Parent, "deallocateAll") || marks.isMarkedArena!Parent);

static pure nothrow @nogc @trusted:
    void unlink()(scope const void* node, size_t size) { static if (isMarked) if (node) marks.unpoison(node[0 .. size]); }

    void unlinkAll(Node)(scope Node* node, size_t size)
    {
        static if (isMarked) for (; node; node = node.next) unlink(node, size);
    }

    /// `size` is that of the whole block, of which the program has asked for `block`.
    void handOut()(scope const void[] block, size_t size)
    {
        static if (isOverMalloc)
            if (block.ptr)
            {
                marks.poison(block.ptr[0 .. size]);
                marks.unpoison(block);
            }
    }

    void prepareLink()(scope void[] block)
    {
        static if (isMarked)
            if (block.length)
            {
                auto first = *cast(ubyte*) block.ptr; // reports a block that is free already
                marks.unpoison(block.ptr[0 .. size_t.sizeof]);
            }
    }

    void reclaim()(scope const void[] block)
    {
        static if (isMarked) if (block.length) marks.poison(block.ptr[0 .. block.length < size_t.sizeof ? size_t.sizeof : block.length]);
    }

    /// A `SharedFreeList` links a block under a lock that we cannot get inside, so the link stays unpoisoned.
    void reclaimShared()(scope const void[] block)
    {
        static if (isOverMalloc) if (block.length > size_t.sizeof) marks.poison(block[size_t.sizeof .. $]);
    }

    void handOutShared()(scope const void[] block) { static if (isOverMalloc) marks.unpoison(block); }
}
