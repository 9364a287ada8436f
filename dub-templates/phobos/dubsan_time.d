/// Checks the `Duration` whose plain methods are called. Its templates, and `MonoTime`, are in `dubsan_instances`.
module dubsan_time;

import core.time : Duration;
import dubsan_reading;

struct CheckedDuration
{
    Duration value;

    static foreach (name; ["opCmp", "toString", "isNegative"])
        static foreach (wrapped; __traits(getOverloads, Duration, name))
            mixin ReadsItsData!wrapped;
}
