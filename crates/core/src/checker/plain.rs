//! No checker: `dub-isolate` on its own. The other definitions start from this one.

use super::{Definition, Instrumentation, Launch};
use crate::base::exit::Exit;

pub(super) const DEFINITION: Definition = Definition {
    command: &["dub-isolate"],
    finds: "tests that crash, hang or lean on each other",
    categories: &[],
    halts: false,
    slowdown: "1x",
    timeout_scale: 1,
    exit_on_finding: Exit::SanitizerFinding,
    planted: &[],
    remedy: "check that the compiler can build and run a program",
    refusal: |_| None,
    programs: || Ok(vec![]),
    instrument: |_, _| Ok(Instrumentation::default()),
    is_blamed_by: |_| false,
    launch: |_, command, _| Ok(Launch { command, notes: vec![] }),
    emulate: None,
    findings: |_| vec![],
    symbolized: |raw, _| raw.to_owned(),
    breakdown: |_, _, _| None,
    workaround: |_| None,
    may_stand_for_others: |_| false,
    is_druntimes_noise: |_| false,
    unchecked_in_prebuilt: |_| None,
};
