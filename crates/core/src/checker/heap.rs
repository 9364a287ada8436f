//! Words the findings of `address`, `leak` and `memcheck` that concern the garbage collector.

use super::collector_rules;
use crate::model::finding::{Category, Finding, Role};

/// A fact that our runtime adds to a report: under ASan as words, under Valgrind as a function in a stack.
pub(super) struct Sign {
    pub words: &'static str,
    pub role: Role,
    pub function: &'static str,
}

const IN_GC: Sign =
    Sign { words: "allocated by the GC", role: Role::Allocation, function: "dubsan_allocate" };
const COLLECTED: Sign = Sign { words: "freed by a collection", role: Role::Free, function: "dubsan_collect" };
const FREED_AGAIN: Sign = Sign { words: "GC.free is given", role: Role::Access, function: "dubsan_free" };
const STALE_RANGE: Sign =
    Sign { words: "The collector scans this range", role: Role::Access, function: "dubsan_check_ranges" };

impl Sign {
    pub(super) fn is_in(&self, finding: &Finding) -> bool {
        // A finalizer's own calls also have the collector further down their stack.
        let stacks = finding.stacks.iter().filter(|stack| stack.role == self.role);
        let symbols = stacks.flat_map(|stack| &stack.frames).filter_map(|frame| frame.symbol.as_deref());
        let mut ours = symbols.take_while(|symbol| symbol.contains("dubsan"));
        finding.raw.contains(self.words) || ours.any(|symbol| symbol == self.function)
    }
}

/// The tools take a GC block for any other heap block. This says what it is, and how it ended.
pub(super) fn reword(mut finding: Finding) -> Finding {
    if finding.category != Category::Memory || collector_rules::reword(&mut finding) {
        return finding;
    }
    let collected = COLLECTED.is_in(&finding);
    if STALE_RANGE.is_in(&finding) {
        finding.message = "a range is still registered with the GC after its memory is gone".into();
        finding.help =
            Some("call `GC.removeRange` before freeing the memory: each collection reads it".into());
        relabel(&mut finding, Role::Access, "noticed here");
    } else if FREED_AGAIN.is_in(&finding) {
        let fate = if collected { "freed after it was collected" } else { "freed twice" };
        finding.message = format!("a GC block is {fate}");
        relabel(&mut finding, Role::Access, "here");
    } else if IN_GC.is_in(&finding) {
        let message = finding.message.replace(" block of ", " GC block of ");
        finding.message = if collected { message.replace("a freed ", "a collected ") } else { message };
    }
    if collected {
        relabel(&mut finding, Role::Free, "collected here");
    }
    finding
}

pub(super) fn relabel(finding: &mut Finding, role: Role, label: &str) {
    for stack in finding.stacks.iter_mut().filter(|stack| stack.role == role) {
        stack.label = label.into();
    }
}
