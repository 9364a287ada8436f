/// DRD's view of a D program. It answers helgrind's requests, so it needs the same hooks.
module dubsan.drd;

public import dubsan.helgrind;
