/// Checks the data that `std.zlib` hands to the C library.
module dubsan_zlib;

import dubsan_reading;
static import std.zlib;

static foreach (name; ["crc32", "adler32", "compress", "uncompress"])
    static foreach (wrapped; __traits(getOverloads, std.zlib, name))
        mixin ReadsItsData!wrapped;
