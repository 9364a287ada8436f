/// The unit in which the stock collector manages its pools.
module dubsan.druntime.pages;

/// It is the same on every system, whatever the kernel's pages are. Programs see it in the capacity of large blocks.
enum size_t gcPageSize = 4096;
