/**
 * Calls a function when the program returns to a chosen place in its own code.
 *
 * The instruction there is swapped for a trap, which the signal handler swaps back. Unlike a changed return address,
 * that leaves every stack trace as it was, and unlike a compiler's instrumentation it costs nothing elsewhere.
 */
module dubsan.platform.breakpoints;

import core.stdc.errno : errno;
import core.sys.posix.signal;
import core.sys.posix.sys.mman : PROT_EXEC, PROT_READ, PROT_WRITE;
import core.volatile : volatileLoad, volatileStore;
import dubsan.platform.cpu;
import dubsan.platform.detour : writeCode;
import dubsan.platform.hook;
import dubsan.platform.linux : wasSent;
import dubsan.platform.memory : map, protect;
import dubsan.platform.objects;
import dubsan.platform.unwinder : Trace;
import dubsan.platform.valgrind : muteErrors, unmuteErrors;

/// Runs in a signal handler, with every signal blocked.
alias ReturnHandler = void function(ref Return) nothrow;

nothrow @nogc:

/// A thread that has just returned to a breakpoint.
struct Return
{
    const(void)* address;
    private Registers registers;
    private bool sharesStack; /// whether the signal handler runs just below `stackTop`

nothrow @nogc:
    /// Everything below this is dead.
    size_t* stackTop() { return registers.frame.top; }

    /// Copies the registers that the caller may still use to just below `stackTop`, and returns where they start.
    /// The call has returned at most `resultWords`.
    size_t* spillRegisters(uint resultWords)
    {
        auto top = stackTop;
        foreach (value; registers.preserved) *--top = value;
        foreach (word; 0 .. resultWords)
            if (isResultLive(address, word)) *--top = registers.result(word);
        return top;
    }

    /// Zeroes the dead stack down to `lowest`, or as far as the signal handler's own frames allow.
    void eraseDownTo(const void* lowest)
    {
        enum mostErased = 16 << 10;
        const size_t depth = cast(void*) stackTop - lowest;
        const size = sharesStack || depth > mostErased || depth < spillRoom ? spillRoom : depth;
        foreach (ref word; (stackTop - size / size_t.sizeof)[0 .. size / size_t.sizeof]) volatileStore(&word, 0);
    }

    void record(ref Trace trace)
    {
        auto frame = registers.frame;
        frame.returnAddress = cast(size_t) address;
        trace.recordFrom(frame);
    }
}

/// Call once, before any thread starts. Returns false if the system forbids changing code.
bool enableBreakpoints(ReturnHandler onReturn)
{
    foreach (ref program; LoadedObjects())
    {
        code = program.code;
        break;
    }
    if (!protect(code, PROT_READ | PROT_WRITE | PROT_EXEC)) return false;
    handler = onReturn;
    sites = map!Site(siteCount).ptr;
    takeSignal();
    redirectEverywhere!(dubsan.platform.breakpoints);
    return true;
}

/// Takes the signal back, unless the program still has a handler of its own. Returns whether breakpoints work.
bool reclaimBreakpoints()
{
    sigaction_t current;
    if (!ownsSignal && sites && !original!__wrap_sigaction(SIGTRAP, null, &current) && current.sa_handler is SIG_DFL) takeSignal();
    return ownsSignal;
}

/// Whether `address` is in the executable's code, where breakpoints can go.
bool isInProgram(const void* address) { return cast(size_t)(address - code.ptr) < code.length; }

/// Sets a breakpoint that fires once, for any thread. Only one thread may set them. Returns whether it is new.
bool setBreakpoint(const void* returnAddress)
{
    auto place = cast(CodeUnit*) returnAddress;
    if (!ownsSignal || *place == trap) return false;
    auto site = siteFor(place);
    if (!site.place)
    {
        if (sitesUsed == siteCount / 2) return false;
        sitesUsed++;
        site.original = *place;
        volatileStore(cast(size_t*) &site.place, cast(size_t) place);
    }
    if (!site.isListed)
    {
        site.isListed = true;
        site.next = listed;
        listed = site;
    }
    orderAccesses(); // a thread that meets the trap must find its site
    writeCode(place, trap);
    return true;
}

void clearBreakpoints()
{
    for (auto site = listed; site; site = site.next)
    {
        site.isListed = false;
        if (*site.place == trap) writeCode(site.place, site.original);
    }
    listed = null;
}

// A trap that is blocked, or that goes to another handler, would kill the program.
extern (C)
{
    int __wrap_sigaction(int signal, const sigaction_t* action, sigaction_t* previous)
    {
        if (signal == SIGTRAP && action) giveUpSignal();
        return original!__wrap_sigaction(signal, action, previous);
    }

    void* __wrap_signal(int signal, void* action)
    {
        if (signal == SIGTRAP) giveUpSignal();
        return original!__wrap_signal(signal, action);
    }

    int __wrap_sigprocmask(int how, const sigset_t* set, sigset_t* old) { return mask!__wrap_sigprocmask(how, set, old); }
    int __wrap_pthread_sigmask(int how, const sigset_t* set, sigset_t* old) { return mask!__wrap_pthread_sigmask(how, set, old); }
}

private:

enum siteCount = 1 << 17;

/// The bytes below the stack's top that a `ReturnHandler` may overwrite.
enum spillRoom = 128;

/// A place that has ever had a breakpoint. It is never forgotten, as another thread may have trapped there just now.
struct Site
{
    CodeUnit* place;
    Site* next; /// in `listed`
    CodeUnit original;
    bool isListed;
}

__gshared
{
    void[] code;
    ReturnHandler handler;
    sigaction_t earlierAction;
    bool ownsSignal;
    Site* sites; /// a hash table that never moves, so that the handler needs no lock
    size_t sitesUsed;
    Site* listed; /// those that may be set
}

/// Nearby places get nearby slots, so a short test touches few pages of the table.
Site* siteFor(const void* place)
{
    auto index = (place - code.ptr) / 128 % siteCount;
    while (sites[index].place && sites[index].place !is place) index = (index + 1) % siteCount;
    return sites + index;
}

void takeSignal()
{
    sigaction_t action;
    action.sa_sigaction = &dubsan_on_trap;
    // If Valgrind changes threads while one is on its signal stack, it later takes a large frame for a switch of
    // stacks, and each use of that frame for an error.
    version (DubSan_memcheck) action.sa_flags = SA_SIGINFO;
    else action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigfillset(&action.sa_mask);
    original!__wrap_sigaction(SIGTRAP, &action, &earlierAction);
    sigset_t onlyTrap;
    sigaddset(&onlyTrap, SIGTRAP);
    original!__wrap_pthread_sigmask(SIG_UNBLOCK, &onlyTrap, null);
    ownsSignal = true;
}

void giveUpSignal()
{
    if (!ownsSignal) return;
    ownsSignal = false;
    clearBreakpoints();
    original!__wrap_sigaction(SIGTRAP, &earlierAction, null);
}

int mask(alias wrapper)(int how, const sigset_t* set, sigset_t* old)
{
    if (!set || !ownsSignal) return original!wrapper(how, set, old);
    sigset_t allowed = *set;
    sigdelset(&allowed, SIGTRAP);
    return original!wrapper(how, &allowed, old);
}

extern (C) void dubsan_on_trap(int, siginfo_t* signal, void* context)
{
    auto registers = Registers(context);
    auto place = cast(CodeUnit*)(registers.programCounter - pastTrap);
    orderAccesses();
    auto site = !wasSent(signal) && isInProgram(place) ? siteFor(place) : null;
    if (!site || !site.place)
    {
        giveUpSignal();
        raise(SIGTRAP);
        return;
    }
    const savedErrno = errno;
    muteErrors();
    writeCode(place, site.original);
    registers.programCounter = cast(size_t)(place - 1); // inside the call, for the stacks that Valgrind records meanwhile
    enum signalFrames = 64 << 10;
    auto stop = Return(place, registers, cast(size_t)(cast(void*) registers.frame.top - context) < signalFrames);
    static if (!valgrindUnwindsSignals) // so for the time being we seem to have been called from there
    {
        auto ownReturn = framePointer + 1;
        const trampoline = volatileLoad(ownReturn);
        volatileStore(ownReturn, cast(size_t) place);
        scope (exit) volatileStore(ownReturn, trampoline);
    }
    // A jump may lead here too, with other registers in use.
    if (registers.latestReturn == cast(size_t) place) callHandler(stop);
    registers.programCounter = cast(size_t) place;
    unmuteErrors();
    errno = savedErrno;
}

/// With no red zone, the room for spills is the far end of the signal's frame. That is not needed before we return.
void callHandler(ref Return stop)
{
    size_t[(spillRoom - stackRedZone) / size_t.sizeof] lent = void;
    auto room = stop.stackTop - lent.length;
    if (stop.sharesStack)
        foreach (i, ref word; lent) word = volatileLoad(room + i);
    (cast(void function(ref Return) nothrow @nogc) handler)(stop);
    if (stop.sharesStack)
        foreach (i, word; lent) volatileStore(room + i, word);
}
