/// Checks the bytes that `hashOf` reads, such as an associative array's key, where druntime does that in plain
/// functions. Older versions do it in templates, which `dubsan_instances` covers.
module dubsan_hashing;

import dubsan_reading;
static import core.internal.hash;

static foreach (name; ["_bytesHashAligned", "_bytesHashUnaligned"])
    static if (__traits(hasMember, core.internal.hash, name))
        mixin ReadsItsData!(__traits(getMember, core.internal.hash, name));
