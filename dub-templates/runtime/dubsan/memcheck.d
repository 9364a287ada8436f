/// The hooks for Valgrind's memcheck.
module dubsan.memcheck;

public import dubsan.heap.facade;
