/**
 * The root of the runtime. The build compiles exactly the modules that this one imports, directly or not, for the
 * version flags that it passes. An import inside a function does not count.
 */
module dubsan.all;

static import dubsan.core.start, dubsan.core.takeover, dubsan.core.thrown;

// These are linked even where the hooks do not fit the toolchain's druntime.
version (DubSan_address) static import dubsan.common.defaults;
version (DubSan_leak) static import dubsan.common.defaults;
version (DubSan_thread) static import dubsan.common.defaults, dubsan.tsan.copies;
