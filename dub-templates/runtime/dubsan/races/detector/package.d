/**
 * What the hooks in this folder can tell a race detector, whichever one runs.
 *
 * $(UL
 * $(LI `release(tag)` and `acquire(tag)`: all that came before the one is ordered before all that follows the other.)
 * $(LI `forget(memory)`: its past accesses race with nothing.)
 * $(LI `exempt(memory)`: it holds an atomic, whose own accesses are no race.)
 * )
 */
module dubsan.races.detector;

version (DubSan_thread)
    public import dubsan.races.detector.tsan : acquire, exempt, forget, release, watchThisThread;
else
    public import dubsan.races.detector.valgrind : acquire, exempt, forget, release, watchThisThread;

nothrow @nogc:

/// Mixed into a wrapper, keeps its caller in TSan's stacks, where the wrapper would take that caller's place.
version (DubSan_thread) enum keepCaller = q{
    import dubsan.races.detector.tsan : popFrame, pushFrame, returnAddress;

    pushFrame(returnAddress(0));
    scope (exit) popFrame();
};
else enum keepCaller = "";

/// Exempts a variable of druntime or Phobos, however private.
void exemptVariable(alias owner, string name)()
{
    alias variable = __traits(getMember, owner, name);
    exempt((cast(void*) &variable)[0 .. variable.sizeof]);
}

/// Runs `action` so that its atomics order nothing. GDC does not inline `core.atomic`, so druntime and our own code
/// call the program's instrumented instances wherever it has the same ones.
void unordered(scope void delegate() nothrow @nogc action)
{
    version (GNU) version (DubSan_thread)
    {
        import dubsan.races.detector.tsan : AnnotateIgnoreSyncBegin, AnnotateIgnoreSyncEnd;

        AnnotateIgnoreSyncBegin(null, 0);
        scope (exit) AnnotateIgnoreSyncEnd(null, 0);
    }
    action();
}

/// Runs `action`, whose only accesses are atomic, so that they neither order nor race.
void unseen(scope void delegate() nothrow @nogc action)
{
    version (LDC)
        action(); // its atomics are inlined, so ours are never the program's
    else
    {
        hide();
        unordered(action);
        reveal();
    }
}

/// Stops checking this thread's accesses until the matching `reveal`. Calls nest.
void hide()
{
    if (depth++ == 0)
        watchThisThread(false);
}

/// ditto
void reveal()
{
    if (--depth == 0)
        watchThisThread(true);
}

bool hidden()
{
    return depth != 0;
}

/// Checks this thread again, however deeply it is hidden, until `resumeHiding` is given the result.
uint pauseHiding()
{
    const paused = depth;
    depth = 0;
    if (paused)
        watchThisThread(true);
    return paused;
}

/// ditto
void resumeHiding(uint paused)
{
    depth = paused;
    if (paused)
        watchThisThread(false);
}

private uint depth;
