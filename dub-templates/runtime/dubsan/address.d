/// The hooks for AddressSanitizer.
module dubsan.address;

public import dubsan.heap.facade;
