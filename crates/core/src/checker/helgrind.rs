//! Valgrind's two race detectors, helgrind and DRD.

use std::path::Path;

use super::{
    Destination, Engine, Instrumentation, Launch, Policy, Setup, Subject, Tool, thread, valgrind, words,
};
use crate::error::Result;
use crate::finding::{Category, Finding, Role, Stack};
use crate::host::write_file;
use crate::process::Command;
use crate::toolchain::Compiler;

pub struct RaceDetector {
    finds: &'static str,
    options: &'static [&'static str],
    /// How its suppressions name a race, and its library of replaced functions.
    dialect: (&'static str, &'static str),
}

pub static HELGRIND: RaceDetector = RaceDetector {
    finds: "data races, lock-order inversions and pthread misuse",
    options: &[],
    dialect: ("Helgrind:Race", "vgpreload_helgrind"),
};

pub static DRD: RaceDetector = RaceDetector {
    finds: "data races and pthread misuse",
    // `scope` delegates and `parallel` loops share locals. D signals a condition with or without its mutex.
    options: &["--check-stack-var=yes", "--report-signal-unlocked=no"],
    dialect: ("drd:ConflictingAccess", "vgpreload_drd"),
};

/// The code that orders the user's accesses with atomics or by a collection.
const UNSEEN_ORDERS: [&str; 5] =
    ["std.parallelism.", "std.concurrency.initOnce", "std.experimental.allocator.", "rt_finalize", "rt_term"];
const ALWAYS: &str = include_str!("../../suppressions/races.supp");
const WITHOUT_OUR_RUNTIME: &str = include_str!("../../suppressions/races-prebuilt.supp");

impl Tool for RaceDetector {
    fn policy(&self) -> Policy {
        let planted = Some((thread::RACE, Category::Race));
        Policy { finds: self.finds, halts: false, slowdown: "20-100x", engine: Engine::Valgrind, planted }
    }

    fn instrument(&self, setup: &Setup, compiler: &Compiler) -> Result<Instrumentation> {
        let mut added = match setup.subject {
            Subject::BetterC => Instrumentation::default(),
            _ => thread::race_hooks(setup, compiler, &["dubsan/grind"])?,
        };
        added.runtime.extend(["dubsan/helgrind.d", "dubsan/drd.d", "dubsan/common/request.d"]);
        Ok(added)
    }

    fn launch(&self, setup: &Setup, program: Command, destination: Destination) -> Result<Launch> {
        let mut options = words(self.options);
        if let Destination::Folder(folder) = destination {
            let file = folder.join("races.supp");
            write_file(&file, self.suppressions(setup.subject, valgrind::version(setup.host)?))?;
            options.push(format!("--suppressions={}", file.display()));
        }
        valgrind::launch(setup, program, destination, options, &[])
    }

    fn unchecked_in_prebuilt(&self, _: &Path) -> Option<&'static str> {
        Some(
            "races on GC memory and on stacks, inside Phobos and druntime, and around tasks, `initOnce` and \
             finalizers, which only a run without --binary can judge",
        )
    }

    /// Without our runtime, the detector sees neither the collector hand memory on nor the orders that Phobos makes
    /// with atomics. A race stands only where none of that can be behind it.
    fn is_druntimes_noise(&self, finding: &Finding) -> bool {
        let is_in = |parts: &[&str]| {
            finding.stacks.iter().flat_map(names).any(|name| parts.iter().any(|part| name.starts_with(part)))
        };
        match finding.category {
            Category::Race => {
                !is_outside_gc_and_stacks(finding)
                    || finding.sides().any(|access| is_librarys(access) || is_cut_short(access))
                    || is_in(&UNSEEN_ORDERS)
                    || !shows_other_side(finding)
            }
            _ => finding.kind == "SemaphoreErr" && is_in(&["thread_suspend"]),
        }
    }
}

impl RaceDetector {
    fn suppressions(&self, subject: Subject, version: (u32, u32)) -> String {
        let more = if subject == Subject::Prebuilt { WITHOUT_OUR_RUNTIME } else { "" };
        let (kind, library) = self.dialect;
        // An older helgrind refuses a file that names this kind.
        let dubious = if version >= (3, 21) { "Helgrind:Dubious" } else { "Helgrind:Misc" };
        format!("{ALWAYS}\n{more}")
            .replace(HELGRIND.dialect.0, kind)
            .replace(HELGRIND.dialect.1, library)
            .replace("Helgrind:Misc", dubious)
    }
}

fn names(stack: &Stack) -> impl Iterator<Item = &str> {
    stack.frames.iter().filter_map(|frame| frame.function.as_deref())
}

/// Whether the race is on a static variable or a `malloc` block, in helgrind's words or DRD's.
fn is_outside_gc_and_stacks(race: &Finding) -> bool {
    race.stacks.iter().any(|stack| stack.role == Role::Allocation)
        || ["inside data symbol", "BSS section", "Data section"].iter().any(|words| race.raw.contains(words))
}

/// DRD has no stack for a thread that has ended.
fn shows_other_side(race: &Finding) -> bool {
    race.stacks.iter().skip(1).any(|stack| stack.role != Role::Allocation)
}

/// Whether the innermost D function is druntime's or Phobos's, which may guard its data with atomics.
fn is_librarys(access: &Stack) -> bool {
    let innermost = names(access).find(|name| name.contains('.') || name.starts_with("_d_"));
    innermost.is_some_and(|name| {
        ["std.", "core.", "rt.", "gcc.", "_d_"].iter().any(|start| name.starts_with(start))
    })
}

/// helgrind keeps only the innermost calls of the earlier access, so a task may be further out.
fn is_cut_short(access: &Stack) -> bool {
    const KEPT: usize = 8;
    access.label.starts_with("earlier")
        && !access.label.ends_with("the main thread")
        && access.frames.len() >= KEPT
        && !names(access).any(|name| ["thread_entryPoint", "start_thread"].contains(&name))
}
