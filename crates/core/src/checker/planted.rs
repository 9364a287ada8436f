//! The defects that the checkers must catch in their self-tests.

use super::Planted;
use crate::model::finding::Category;

pub(super) const USE_AFTER_FREE: Planted = Planted {
    test: "auto p = cast(int*) malloc(4); free(p); sink = *p;",
    category: Category::Memory,
    needs_hooks: false,
};

pub(super) const USE_AFTER_GC_FREE: Planted = Planted {
    test: "auto p = cast(int*) GC.malloc(40); *p = 1; GC.free(p); sink = *p;",
    category: Category::Memory,
    needs_hooks: true,
};

pub(super) const LEAK: Planted = Planted {
    test: "foreach (_; 0 .. 20) sink = malloc(40) !is null;",
    category: Category::Leak,
    needs_hooks: false,
};

/// The collector's own list of ranges refers to each of these blocks, so the tool alone takes them for reachable.
pub(super) const LEAK_BEHIND_A_RANGE: Planted = Planted {
    test: "new Fiber({ foreach (_; 0 .. 20) GC.addRange(malloc(40), 40); }).call();",
    category: Category::Leak,
    needs_hooks: true,
};

/// The accesses are apart in time, since a detector can miss two that coincide.
pub(super) const RACE: Planted = Planted {
    test: "
        auto other = new Thread({ sink++; Thread.sleep(60.msecs); }).start();
        Thread.sleep(20.msecs);
        foreach (_; 0 .. 20) { sink++; Thread.sleep(3.msecs); }
        other.join();",
    category: Category::Race,
    needs_hooks: false,
};

/// Each collection stops the other thread with a signal and a semaphore, which seem to order the accesses.
pub(super) const RACE_ACROSS_COLLECTIONS: Planted = Planted {
    test: "
        __gshared int stock;
        auto other = new Thread({ stock++; Thread.sleep(200.msecs); }).start();
        Thread.sleep(40.msecs);
        foreach (_; 0 .. 5) { GC.collect(); stock++; Thread.sleep(3.msecs); }
        other.join();",
    category: Category::Race,
    needs_hooks: true,
};
