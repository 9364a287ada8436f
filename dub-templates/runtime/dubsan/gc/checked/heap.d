/// What the parts of the checked collector share.
module dubsan.gc.checked.heap;

import dubsan.gc.checked.arena;
import dubsan.gc.checked.block;
import dubsan.support.depot : Depot;
import dubsan.support.lock;
import dubsan.support.table;

__gshared Lock heapLock;

/// Where blocks were allocated and freed.
__gshared Depot histories;

/// What `GC.addRoot` was given. Guarded by `rootsLock`.
__gshared Table!bool pinnedRoots;

void eachLive(Visitor)(scope Visitor visit)
{
    eachSpan((Span* span) {
        if (span.live)
            foreach (ref block; span.blocks[0 .. span.count])
                if (block.alive) visit(&block);
    });
}
