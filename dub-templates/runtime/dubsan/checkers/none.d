/// The hooks of a run without a checker. The other checkers import from here the ones that they have no use for.
module dubsan.checkers.none;

nothrow @nogc:

/// Installs the checker's hooks, before druntime starts.
void start() {}

/// Tries the hooks out after the module constructors, and tells `unchecked` of each thing that will go unchecked.
void verify(scope void delegate(const(char)[]) nothrow @nogc unchecked) {}

/// Called in each new worker.
void afterFork() {}

/// Called before each test.
void beginTest() {}

/// Called after each test. A `thorough` check has the tool scan even if nothing seems lost.
void checkLeaks(bool thorough) {}

/// How many reports the tool has made, so that one which never reached its file cannot become a pass.
size_t reportCount() { return 0; }
