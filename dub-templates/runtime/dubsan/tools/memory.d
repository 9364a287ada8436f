/**
 * The memory checker that this runtime was compiled for, under one set of names.
 *
 * Every tool has `watchMalloc`, `takeOverExitCheck`, `scanForLeaks`, `reportCount`, `mute`, `unmute`,
 * `Trace` and `Depot`. One that `seesAccesses` can also be told about GC blocks.
 */
module dubsan.tools.memory;

version (DubSan_address) public import dubsan.tools.asan;
else version (DubSan_memcheck) public import dubsan.tools.memcheck;
else version (DubSan_leak) public import dubsan.tools.lsan;
else static assert(false, "this checker has no memory tool");

version (DubSan_leak) enum seesAccesses = false;
else enum seesAccesses = true;

/// Whether the tool also checks druntime's own accesses, which a sanitizer does not.
version (DubSan_memcheck) enum seesDruntime = true;
else enum seesDruntime = false;

/// Whether the tool is ASan, which may move locals to fake stacks. `leak` is ASan too, and leaves them empty.
enum hasFakeStacks = !seesDruntime;
