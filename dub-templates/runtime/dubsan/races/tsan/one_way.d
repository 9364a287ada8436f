/**
 * Sending a message and setting an `Event` order the receiver after the sender, and nothing else. Both are built on a
 * mutex, which would also order two senders, or two threads that wait for one event, and so hide their races.
 */
module dubsan.races.tsan.one_way;

import core.sync.condition : Condition;
import core.sync.event : Event;
import core.sync.mutex : Mutex;
import dubsan.platform.hook : original;
import dubsan.races.detector;
import dubsan.races.detector.tsan : AnnotateIgnoreSyncBegin, AnnotateIgnoreSyncEnd;
import dubsan.races.schedule.pauses : perturb, Point;
static import std.concurrency;

private alias MessageBox = __traits(getMember, std.concurrency, "MessageBox");

pragma(mangle, "__wrap_" ~ MessageBox.put.mangleof)
extern (C) void putMessage(void* mailbox, void* message)
{
    auto put = cast(typeof(&putMessage)) &original!putMessage;
    auto box = cast(MessageBox) mailbox;
    // A full mailbox makes the sender wait for the receiver, and a fiber scheduler's condition runs other fibers.
    if (__traits(getMember, box, "m_maxMsgs") || typeid(__traits(getMember, box, "m_putMsg")) !is typeid(Condition))
        return put(mailbox, message);

    // The release is made under the lock, since the receiver's unlock replaces all that it has not acquired.
    Mutex lock = __traits(getMember, box, "m_lock");
    perturb(Point.lock);
    unordering({ lock.lock_nothrow(); });
    release(&__traits(getMember, lock, "m_hndl"));
    unordering({
        scope (exit) lock.unlock_nothrow();
        put(mailbox, message);
    });
    perturb(Point.unlock);
}

static foreach (name; ["set", "setIfInitialized", "reset"])
    static if (__traits(hasMember, Event, name))
        static if (!__traits(isDeprecated, __traits(getMember, Event, name)))
            mixin Change!(__traits(getMember, Event, name).mangleof);

static foreach (wait; __traits(getOverloads, Event, "wait"))
    mixin Wait!(wait.mangleof);

private:

mixin template Change(string symbol)
{
    pragma(mangle, "__wrap_" ~ symbol) extern (C) void change(Event* event)
    {
        perturb(Point.lock);
        release(tagOf(event));
        unordering({ original!change(event); });
    }
}

mixin template Wait(string symbol)
{
    pragma(mangle, "__wrap_" ~ symbol) extern (C) bool wait(Event* event, long timeout)
    {
        bool isSet;
        unordering({ isSet = original!wait(event, timeout); });
        acquire(tagOf(event));
        perturb(Point.wake);
        return isSet;
    }
}

const(void)* tagOf(Event* event) { return &__traits(getMember, *event, "m_state"); }

/// Runs `action` so that its accesses race with nothing, and its locks order nothing.
void unordering(scope void delegate() action)
{
    hide();
    AnnotateIgnoreSyncBegin(null, 0);
    scope (exit)
    {
        AnnotateIgnoreSyncEnd(null, 0);
        reveal();
    }
    action();
}
