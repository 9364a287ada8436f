/**
 * The checker that this runtime was compiled for. Its module has the functions below, which `dubsan.runner` calls.
 * `none.d` says what they are for.
 */
module dubsan.checkers;

version (DubSanWithoutHooks) import chosen = dubsan.checkers.none;
else version (DubSan_address) import chosen = dubsan.checkers.memory;
else version (DubSan_leak) import chosen = dubsan.checkers.memory;
else version (DubSan_memcheck) import chosen = dubsan.checkers.memory;
else version (DubSan_thread) import chosen = dubsan.checkers.thread;
else version (DubSan_helgrind) import chosen = dubsan.checkers.valgrind_races;
else version (DubSan_drd) import chosen = dubsan.checkers.valgrind_races;
else static assert(false, "the runtime has no module for this checker");

// These are linked even where the hooks do not fit the toolchain's druntime.
version (DubSan_address) static import dubsan.tools.sanitizer_defaults;
version (DubSan_leak) static import dubsan.tools.sanitizer_defaults;
version (DubSan_thread) static import dubsan.races.tsan.copies, dubsan.tools.sanitizer_defaults;

alias start = chosen.start;
alias verify = chosen.verify;
alias afterFork = chosen.afterFork;
alias beginTest = chosen.beginTest;
alias checkLeaks = chosen.checkLeaks;
alias reportCount = chosen.reportCount;
