//! What `address`, `leak` and `memcheck` share: the runtime that looks inside the GC, and its findings' words.

use std::ffi::OsStr;

use super::{Checker, Engine, Setup, Subject};
use crate::finding::{Category, Finding, Role};
use crate::process::Command;

/// The files of the runtime, with a checker's `own`.
pub fn runtime(setup: &Setup, own: &[&'static str]) -> Vec<&'static str> {
    let mut files = own.to_vec();
    files.extend([
        "dubsan/common/hook.d",
        "dubsan/common/settings.d",
        "dubsan/heap/facade.d",
        "dubsan/heap/leaks/check.d",
        "dubsan/heap/leaks/ledger.d",
        "dubsan/heap/support",
        "dubsan/heap/tool/package.d",
        "dubsan/heap/traces/rules.d",
        "dubsan/heap/traces/walk.d",
    ]);
    if setup.engine() == Engine::Sanitizer {
        files.extend(["dubsan/common/summaries.d", "dubsan/heap/tool/lsan.d"]);
        files.extend(["dubsan/common/room.d", "dubsan/heap/stacks/room.d", "dubsan/heap/traces"]);
    }
    if setup.subject != Subject::BetterC {
        files.extend([
            "dubsan/common/fibers.d",
            "dubsan/common/forward.d",
            "dubsan/heap/gc",
            "dubsan/heap/leaks/druntime.d",
            "dubsan/heap/leaks/glance.d",
            "dubsan/heap/leaks/mappings.d",
            "dubsan/heap/leaks/names.d",
            "dubsan/heap/leaks/phobos.d",
            "dubsan/heap/leaks/reach.d",
            "dubsan/heap/leaks/unwinding.d",
            "dubsan/heap/stacks/fake.d",
            "dubsan/heap/stacks/fibers.d",
        ]);
        files.extend((setup.checker != Checker::Leak).then_some("dubsan/heap/checked"));
    }
    files
}

/// An `Error` lives in the thread-local data of the thread that threw it, so `join` can rethrow it only because
/// glibc keeps 40 MB of finished threads' stacks. Under ASan ours are eight times as large: see `stacks/room.d`.
pub fn keeping_enlarged_stacks(program: Command) -> Command {
    const VARIABLE: &str = "GLIBC_TUNABLES";
    const CACHE_SIZE: u64 = 9 * (40 << 20);
    let users = program.env.get(OsStr::new(VARIABLE)).map(|value| format!(":{}", value.to_string_lossy()));
    program.env(VARIABLE, format!("glibc.pthread.stack_cache_size={CACHE_SIZE}{}", users.unwrap_or_default()))
}

/// A fact that our runtime adds to a report: under ASan as words, under Valgrind as a function in a stack.
struct Sign {
    words: &'static str,
    role: Role,
    function: &'static str,
}

const IN_GC: Sign =
    Sign { words: "allocated by the GC", role: Role::Allocation, function: "dubsan_allocate" };
const COLLECTED: Sign = Sign { words: "freed by a collection", role: Role::Free, function: "dubsan_collect" };
const FREED_AGAIN: Sign = Sign { words: "GC.free is given", role: Role::Access, function: "dubsan_free" };
const STALE_RANGE: Sign =
    Sign { words: "The collector scans this range", role: Role::Access, function: "dubsan_check_ranges" };

impl Sign {
    fn is_in(&self, finding: &Finding) -> bool {
        // A finalizer's own calls also have the collector further down their stack.
        let stacks = finding.stacks.iter().filter(|stack| stack.role == self.role);
        let symbols = stacks.flat_map(|stack| &stack.frames).filter_map(|frame| frame.symbol.as_deref());
        let mut ours = symbols.take_while(|symbol| symbol.contains("dubsan"));
        finding.raw.contains(self.words) || ours.any(|symbol| symbol == self.function)
    }
}

/// The tools take a GC block for any other heap block. This says what it is, and how it ended.
pub fn reword(mut finding: Finding) -> Finding {
    if finding.category != Category::Memory {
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

fn relabel(finding: &mut Finding, role: Role, label: &str) {
    for stack in finding.stacks.iter_mut().filter(|stack| stack.role == role) {
        stack.label = label.into();
    }
}
