/// A hash table keyed by address.
module dubsan.support.table;

import dubsan.support.buffer;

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

    void clear()
    {
        if (slots.length > 16 * fewestSlots)
        {
            unmap(slots);
            slots = null;
        }
        foreach (ref slot; slots) slot.key = 0;
        length = 0;
    }

    /// Calls `visit(key, value)` for each entry.
    void each(Visitor)(scope Visitor visit)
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

@("agrees with an associative array through growth, removal and shrinking") unittest
{
    Table!size_t table;
    size_t[size_t] model;
    size_t random = 1;
    foreach (step; 0 .. 50_000)
    {
        random = random * 6364136223846793005 + 1442695040888963407;
        const key = (random >> 40) % 3000 * 16;
        const mostlyAdding = step < 25_000;
        if ((random >> 20) % 100 < (mostlyAdding ? 70 : 1))
            assert(*table.add(cast(void*) key, step) == model.require(key, step));
        else
        {
            table.remove(cast(void*) key);
            model.remove(key);
            assert(!table.find(cast(void*) key));
        }
        assert(table.length == model.length);
    }
    size_t visited;
    table.each((void* key, size_t value) { visited += model[cast(size_t) key] == value; });
    assert(visited && visited == model.length);
    foreach (key, value; model) assert(*table.find(cast(void*) key) == value);
}

@("holds no word that looks like a reference to a key") unittest
{
    Table!bool table;
    int target;
    table.add(&target, true);
    foreach (word; wordsIn(table.slots)) assert(word != cast(size_t) &target);
}
