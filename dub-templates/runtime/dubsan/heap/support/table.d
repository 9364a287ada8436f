/// A hash table keyed by address.
module dubsan.heap.support.table;

import dubsan.heap.support.mapped;

/// Keys are stored inverted, so that no leak checker takes one for a reference.
struct Table(Value)
{
    size_t length;

    /// The value under `key`, or null. Any change to the table may move it.
    Value* find(const void* key)
    {
        if (!length) return null;
        auto slot = slotFor(~cast(size_t) key);
        return slot.key ? &slot.value : null;
    }

    /// Like druntime's own tables of roots and ranges, keeps the old value if there is one.
    Value* add(const void* key, Value value)
    {
        if (length >= slots.length / 2) resize(slots.length ? slots.length * 2 : fewestSlots);
        auto slot = slotFor(~cast(size_t) key);
        if (!slot.key)
        {
            *slot = Slot(~cast(size_t) key, value);
            length++;
        }
        return &slot.value;
    }

    void remove(const void* key)
    {
        if (!find(key)) return;
        const mask = slots.length - 1;
        size_t hole = slotFor(~cast(size_t) key) - slots.ptr;
        for (size_t i = hole + 1 & mask; slots[i].key; i = i + 1 & mask)
            if ((i - home(slots[i].key) & mask) >= (i - hole & mask))
            {
                slots[hole] = slots[i];
                hole = i;
            }
        slots[hole].key = 0;
        length--;
    }

    /// Calls `visit(key, value)` for each entry.
    void each(Visit)(scope Visit visit)
    {
        if (slots.length > fewestSlots && length < slots.length / 32) resize(slots.length / 8);
        foreach (ref slot; slots)
            if (slot.key) visit(cast(void*) ~slot.key, slot.value);
    }

private:
    enum fewestSlots = 64;

    static struct Slot
    {
        size_t key;
        Value value;
    }

    Slot[] slots;

    size_t home(size_t key) { return key * 0x9E37_79B9_7F4A_7C15 >> 32 & slots.length - 1; }

    Slot* slotFor(size_t key)
    {
        auto i = home(key);
        while (slots.ptr[i].key != key && slots.ptr[i].key) i = i + 1 & slots.length - 1;
        return slots.ptr + i;
    }

    void resize(size_t count)
    {
        auto old = slots;
        slots = map!Slot(count);
        foreach (ref slot; old)
            if (slot.key) *slotFor(slot.key) = slot;
        unmap(old);
    }
}
