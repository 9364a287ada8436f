/**
 * `std.concurrency` keeps used message nodes on one list for all mailboxes, behind a precompiled spin lock that no
 * detector sees, so a node would race with its own past. Showing the lock would order all threads that send
 * messages. Used nodes are left to the collector instead.
 */
module dubsan.races.mailboxes;

import core.stdc.string : memcpy;
import dubsan.races.detector;
static import std.concurrency;

private alias member(alias owner, string name) = __traits(getMember, owner, name);
private alias Generic = member!(std.concurrency, "List");
private alias Message = member!(std.concurrency, "Message");
private alias List = Generic!Message;

void exemptNodeLock() nothrow @nogc
{
    exemptVariable!(List, "sm_lock");
}

/// As `List.removeAt`, but for what becomes of the node.
pragma(mangle, "__override_" ~ List.removeAt.mangleof)
extern (C) void removeAt(ref List list, List.Range position)
{
    auto previous = __traits(getMember, position, "m_prev"), node = previous.next;
    auto last = &__traits(getMember, list, "m_last");
    if (*last is __traits(getMember, list, "m_first"))
        *last = null;
    else if (*last is node)
        *last = previous;
    previous.next = node.next;
    __traits(getMember, list, "m_count")--;
    // Not `destroy`: the linker would find that instance in std.net.curl, and bring all of it in.
    node.val.__xdtor();
    memcpy(&node.val, __traits(initSymbol, Message).ptr, Message.sizeof);
}
