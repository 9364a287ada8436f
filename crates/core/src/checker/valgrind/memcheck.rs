//! Valgrind's memcheck.

use std::path::Path;

use crate::base::error::Result;
use crate::base::process::Command;
use crate::checker::{Definition, Destination, Instrumentation, Launch, Setup, Subject, planted, words};
use crate::model::finding::{Category, Finding, Owner};

pub(crate) const DEFINITION: Definition = Definition {
    command: &["dub-valgrind", "memcheck"],
    finds: "use after free, heap overflows, uninitialized values and leaks",
    categories: &[Category::Memory, Category::Leak, Category::Uninitialized],
    slowdown: "20-50x",
    planted: &[planted::USE_AFTER_FREE, planted::USE_AFTER_GC_FREE],
    instrument: |_, _| Ok(Instrumentation { has_hooks: true, ..Default::default() }),
    launch,
    may_stand_for_others,
    unchecked_in_prebuilt,
    ..super::BASE
};

fn launch(setup: &Setup, program: Command, destination: Destination) -> Result<Launch> {
    let is_blind = setup.subject == Subject::Prebuilt && has_collector(Path::new(&program.program));
    let failing = if setup.checking.leaks && !is_blind { "definite,indirect" } else { "none" };
    let mut options =
        vec![format!("--show-leak-kinds={failing}"), format!("--errors-for-leak-kinds={failing}")];
    // Otherwise a read of the element after an array passes if it also covers the array's length.
    options.extend(words(&["--partial-loads-ok=no"]));
    // It takes a larger frame for a switch to another stack, and each use of that frame for an error.
    options.push(format!("--max-stackframe={}", super::stack_limit()));
    options.extend(setup.checking.track_origins.then(|| "--track-origins=yes".into()));
    let suppressions: &[&str] = match setup.subject {
        Subject::Prebuilt => &["memcheck.supp", "memcheck-prebuilt.supp"],
        _ => &["memcheck.supp"],
    };
    super::launch(setup, program, destination, options, suppressions)
}

/// memcheck compares only the innermost calls of two errors (`eq_Error` in Valgrind's `m_errormgr.c`), and inside a
/// library those are the same whoever made the mistake. The race detectors do likewise, but their counts differ from
/// run to run, and so prove nothing.
fn may_stand_for_others(finding: &Finding) -> bool {
    const COMPARED: usize = 4;
    let mut innermost = finding.sides().take(1).flat_map(|stack| &stack.frames).take(COMPARED);
    finding.category != Category::Leak && !innermost.any(|frame| frame.owner == Owner::User)
}

fn unchecked_in_prebuilt(program: &Path) -> Option<&'static str> {
    has_collector(program).then_some("leaks: druntime unmaps its heap before Valgrind looks for references")
}

/// Whether `program` links druntime, whose exit would make each block that only a GC object holds seem lost.
/// A stripped one still names the shared library, or has the collector's option among its strings.
fn has_collector(program: &Path) -> bool {
    let bytes = std::fs::read(program).unwrap_or_default();
    ["libdruntime", "libphobos", "libgphobos", "libgdruntime", "gcopt"]
        .iter()
        .any(|sign| memchr::memmem::find(&bytes, sign.as_bytes()).is_some())
}
