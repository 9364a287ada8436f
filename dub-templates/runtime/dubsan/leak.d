/// The hooks for LeakSanitizer.
module dubsan.leak;

public import dubsan.heap.facade;
