/// Opens an array's spare capacity as the array grows into it, so that bounds stay exact and appends stay cheap.
module dubsan.gc.checked.appending;

import core.gc.gcinterface : BlkAttr, BlkInfo;
import dubsan.druntime.pages : gcPageSize;
import dubsan.gc.checked.allocation;
import dubsan.gc.checked.block;
import dubsan.gc.checked.cycle : heapLock;
import dubsan.gc.checked.slots : extendSlot;
import dubsan.platform.hook;
import dubsan.tools.memory;

/// Whether every way to grow an array comes past us. If not, each array is open to its capacity.
__gshared bool exactArrays = ownsArrays;

static if (ownsArrays)
{
    void watchAppending() nothrow @nogc {}
    void tryAppending() {}

    /// The block that this thread made last. An append asks for more than it needs and at once gives the rest
    /// back, whereas `assumeSafeAppend` first asks what is used.
    Block* unseen;

    /// `size` with the overhead that the stock collector would add.
    size_t paddedSize(size_t size, uint attributes) nothrow @nogc
    {
        static foreach (capacity; [256, gcPageSize / 2])
            if (size <= capacity - overhead(capacity, attributes)) return size + overhead(capacity, attributes);
        return size + overhead(gcPageSize, attributes);
    }

    /// As in the stock collector, only a `shared` array needs the lock, unless the block must grow.
    mixin template ArrayMethods()
    {
    nothrow @trusted:
        void[] getArrayUsed(void* place, bool)
        {
            unseen = null;
            auto block = arrayAt(place);
            return block ? block.start[0 .. block.used] : null;
        }

        bool expandArrayUsed(void[] slice, size_t size, bool atomic)
        {
            if (size < slice.length) return false;
            return atomic ? locked!setLength(slice, size) : setLength(slice, size);
        }

        bool shrinkArrayUsed(void[] slice, size_t size, bool atomic)
        {
            if (size < slice.length) return false;
            auto whole = slice.ptr[0 .. size];
            if (!(atomic ? locked!setLength(whole, slice.length) : setLength(whole, slice.length))) return false;
            if (unseen && unseen.start is slice.ptr) unseen.closeTo(slice.length);
            unseen = null;
            return true;
        }

        size_t reserveArrayCapacity(void[] slice, size_t size, bool atomic)
        {
            return atomic ? locked!reserveFor(slice, size) : reserveFor(slice, size);
        }
    }

nothrow @nogc:
    Block* arrayAt(const void* place)
    {
        auto block = blockAt(place);
        return block && block.has(BlkAttr.APPENDABLE) ? block : null;
    }

    bool setLength(const void[] slice, size_t size)
    {
        auto block = arrayWithRoom(slice, size);
        if (!block) return false;
        block.used = slice.ptr - block.start + size;
        block.openTo(block.used);
        return true;
    }

    size_t reserveFor(const void[] slice, size_t size)
    {
        auto block = arrayWithRoom(slice, size);
        if (!block) return 0;
        block.openSpare();
        return block.start + block.room - slice.ptr;
    }

    /// The array that ends where `slice` does, if the slice can have `size` bytes there.
    private Block* arrayWithRoom(const void[] slice, size_t size)
    {
        auto block = arrayAt(slice.ptr);
        if (!block || slice.ptr + slice.length !is block.start + block.used) return null;
        const size_t room = block.start + block.room - slice.ptr;
        if (size <= room) return block;
        heapLock.take();
        const extended = extendSlot(block, size - room, size - room);
        heapLock.release();
        return extended ? block : null;
    }
}
else:

void watchAppending() nothrow @nogc { redirect!(dubsan.gc.checked.appending); }

/// Grows arrays in each way, here and inside druntime, and sees whether the wrappers hear of it.
void tryAppending()
{
    import core.thread.osthread : Thread;

    static bool heard(scope void delegate() grow)
    {
        grown = false;
        grow();
        return grown;
    }

    __gshared char[] text;
    __gshared wchar[] wide;
    exactArrays = heard({ text ~= 'a'; }) && heard({ text ~= text; }) && heard({ text ~= dchar('é'); })
        && heard({ wide ~= dchar('𝄞'); }) && heard({ text.length++; }) && heard({ text.reserve(9); })
        && heard({ cast(void) Thread.getAll(); });
}

/// `qalloc` with a type is druntime making an array or a struct, whose own size we can work out.
BlkInfo allocateForDruntime(size_t size, uint attributes, const TypeInfo type) nothrow
{
    void* pin;
    if (!(attributes & BlkAttr.APPENDABLE))
    {
        const open = size - overhead(size, attributes);
        auto item = dubsan_allocate(size, open, attributes, type, pin);
        if (!item.has(BlkAttr.STRUCTFINAL)) return BlkInfo(item.base, size, attributes);
        item.openTo(size < item.room ? size : item.room); // druntime clears the word after the struct
        item.exposeOverhead();
        return item.info;
    }
    // druntime chooses the padding by the size of the data, which the padded size gives away.
    enum largestMedium = gcPageSize / 2 + size_t.sizeof;
    const small = overhead(256, attributes);
    const padding = size <= 255 + small ? small : size <= largestMedium ? small + 1 : overhead(gcPageSize, attributes);
    auto array = dubsan_allocate(size, size > padding ? size - padding : 0, attributes, type, pin);
    // It clears a padding that could hold a pointer with `memset`, which a sanitizer does see.
    const cleared = !array.has(BlkAttr.NO_SCAN) && padding > 2;
    if (cleared && !array.prefix) array.openTo(size < array.room ? size : array.room);
    if (!exactArrays) array.openAll();
    else if (cleared || seesDruntime) array.exposeOverhead();
    return array.info;
}

extern (C)
{
    void[] __wrap__d_arrayappendcTX(const TypeInfo type, void[]* array, size_t more)
    {
        expect(type, *array, array.length + more);
        return original!__wrap__d_arrayappendcTX(type, array, more);
    }

    void[] __wrap__d_arrayappendcd(void[]* text, dchar more)
    {
        expect(typeid(char[]), *text, text.length + 1 + (more > 0x7f) + (more > 0x7ff) + (more > 0xffff));
        return original!__wrap__d_arrayappendcd(text, more);
    }

    void[] __wrap__d_arrayappendwd(void[]* text, dchar more)
    {
        expect(typeid(wchar[]), *text, text.length + 1 + (more > 0xffff));
        return original!__wrap__d_arrayappendwd(text, more);
    }

    void[] __wrap__d_arraysetlengthT(const TypeInfo type, size_t length, void[]* array)
    {
        expect(type, *array, length);
        return original!__wrap__d_arraysetlengthT(type, length, array);
    }

    void[] __wrap__d_arraysetlengthiT(const TypeInfo type, size_t length, void[]* array)
    {
        expect(type, *array, length);
        return original!__wrap__d_arraysetlengthiT(type, length, array);
    }

    size_t __wrap__d_arraysetcapacity(const TypeInfo type, size_t capacity, void[]* array)
    {
        capacity = original!__wrap__d_arraysetcapacity(type, capacity, array);
        grown = true;
        heapLock.take();
        if (auto block = capacity ? blockAt(array.ptr) : null) block.openSpare();
        heapLock.release();
        return capacity;
    }

    // Later druntimes have templates in their place, so the references to the originals must be weak.
    version (DigitalMars) {} else
    {
        void[] __wrap__d_arrayappendT(const TypeInfo type, void[]* array, void[] more)
        {
            expect(type, *array, array.length + more.length);
            return __real__d_arrayappendT(type, array, more);
        }

        /// It writes a zero after the result, over our guard.
        void[] __wrap__d_arraycatT(const TypeInfo type, void[] left, void[] right)
        {
            auto joined = __real__d_arraycatT(type, left, right);
            if (auto block = blockAt(joined.ptr)) block.guardEnd();
            return joined;
        }

        version (LDC) enum weakly = "pragma(LDC_extern_weak)";
        else enum weakly = "import core.attribute : weak; @weak";
        mixin(weakly, q{{
            void[] __real__d_arrayappendT(const TypeInfo, void[]*, void[]);
            void[] __real__d_arraycatT(const TypeInfo, void[], void[]);
        }});
    }
}

private:

bool grown;

/// `array`, whose length counts elements, is about to have `length` of them: here, if they fit.
void expect(const TypeInfo type, const void[] array, size_t length) nothrow @nogc
{
    grown = true;
    auto block = length > array.length ? blockAt(array.ptr) : null;
    if (!block || !block.has(BlkAttr.APPENDABLE)) return;
    const end = array.ptr - block.start + length * type.next.tsize;
    // A large block may be extended to fit, which opens it.
    if (end <= block.open || end > block.room) return;
    heapLock.take(); // two threads may append to slices of one block
    block.openTo(end);
    heapLock.release();
}
