/// glibc keeps a finished thread's stack, with its thread-local data, and Valgrind takes that for a root.
module dubsan.leaks.thread_locals;

import dubsan.leaks.ledger : ledger, ledgerLock;
import dubsan.platform.objects;
import dubsan.support.buffer : wordsIn;
import dubsan.tools.memory : mute, unmute;

/// Erases the calling thread's references to `malloc` blocks, and nothing else: an `Error` that it threw lives there too.
void dropThreadLocals() nothrow @nogc
{
    ledgerLock.take();
    mute();
    foreach (ref object; LoadedObjects())
    {
        if (object.isCLibrary) continue; // it frees its own later
        foreach (ref word; cast(size_t[]) wordsIn(object.threadLocals))
            if (word && ledger.find(cast(void*) word)) word = 0;
    }
    unmute();
    ledgerLock.release();
}
