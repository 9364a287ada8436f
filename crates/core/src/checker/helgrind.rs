//! Valgrind's two race detectors, helgrind and DRD.

use super::{
    Destination, Engine, Instrumentation, Launch, Policy, Setup, Subject, Tool, thread, valgrind, words,
};
use crate::error::Result;
use crate::finding::{Category, Finding, Owner, Role, Stack};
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

const PREBUILT_NOTE: &str = "in a prebuilt binary, races on GC memory and in std.parallelism may be false; \
                             run without --binary to be sure";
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
            write_file(&file, self.suppressions(setup.subject))?;
            options.push(format!("--suppressions={}", file.display()));
        }
        let mut launch = valgrind::launch(setup, program, destination, options, &[])?;
        launch.notes.extend((setup.subject == Subject::Prebuilt).then(|| PREBUILT_NOTE.into()));
        Ok(launch)
    }

    /// A suppression sees only the later of two accesses.
    fn is_druntimes_noise(&self, finding: &Finding) -> bool {
        let mut accesses = finding.stacks.iter().filter(|stack| stack.role == Role::Access);
        finding.category == Category::Race && accesses.any(is_bookkeeping)
    }
}

impl RaceDetector {
    fn suppressions(&self, subject: Subject) -> String {
        let more = if subject == Subject::Prebuilt { WITHOUT_OUR_RUNTIME } else { "" };
        let (kind, library) = self.dialect;
        format!("{ALWAYS}\n{more}").replace(HELGRIND.dialect.0, kind).replace(HELGRIND.dialect.1, library)
    }
}

/// Whether an access is the runtime's own, under a lock or an atomic that Valgrind cannot see.
fn is_bookkeeping(access: &Stack) -> bool {
    const PARTS: [&str; 10] = [
        "core.internal.gc.",
        "core.internal.array.construction._d_newarray",
        "core.lifetime._d_new",
        "core.thread.threadbase.ThreadBase.destructBeforeDtor",
        "core.thread.threadbase.ThreadBase.destroyDataStorage",
        "_d_new",
        "_d_createTrace",
        "std.concurrency.List!",
        "std.stdio.makeGlobal",
        "std.stdio.trustedStdout",
    ];
    let runtime = access.frames.iter().take_while(|frame| frame.owner == Owner::Runtime);
    let names = runtime.filter_map(|frame| frame.function.as_deref());
    // With no debug information, a finalizer of the user's looks like a part of the collector.
    names
        .take_while(|name| !name.starts_with("rt_finalize"))
        .any(|name| PARTS.iter().any(|part| name.starts_with(part)))
}
