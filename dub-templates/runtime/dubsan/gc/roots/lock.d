/// What guards the tables of roots.
module dubsan.gc.roots.lock;

import dubsan.support.lock;

/// Guards every table of roots. It is held while the world is stopped, so no thread stops halfway through one.
__gshared Lock rootsLock;

/// Whether a thread that waits for a lock now might wait for ever.
__gshared bool worldIsStopped;
