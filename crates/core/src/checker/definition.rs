//! Everything that the rest of the program may know about a checker.

use std::path::{Path, PathBuf};

use super::{Destination, Instrumentation, Launch, Setup};
use crate::base::error::Result;
use crate::base::exit::Exit;
use crate::base::process::Command;
use crate::dlang::toolchain::Compiler;
use crate::model::finding::{Category, Finding, Frame};

/// The facts and functions that make up a checker. One is written by overriding the fields of a base:
/// `sanitizer::BASE`, `valgrind::BASE` or `plain::DEFINITION`.
#[derive(Clone, Copy)]
pub(crate) struct Definition {
    /// The words that run this checker, up to the filters.
    pub command: &'static [&'static str],
    /// Completes the sentence "It finds ...".
    pub finds: &'static str,
    /// What its findings can be, apart from crashes and the unforeseen.
    pub categories: &'static [Category],
    /// Whether a finding ends the test.
    pub halts: bool,
    pub slowdown: &'static str,
    /// How many times the usual time limit a test gets by default.
    pub timeout_scale: u32,
    pub exit_on_finding: Exit,
    /// The defects that it must catch in its self-test before it is trusted.
    pub planted: &'static [Planted],
    /// What to try when the self-test does not build, or a planted defect is not caught.
    pub remedy: &'static str,

    /// Why a compiler can never run this checker, and the nearest thing that it can run.
    pub refusal: fn(&Compiler) -> Option<&'static str>,
    /// The programs besides the compiler that it depends on.
    pub programs: fn() -> Result<Vec<PathBuf>>,
    /// What to add to the build.
    pub instrument: fn(&Setup, &Compiler) -> Result<Instrumentation>,
    /// Whether the log of a failed build suggests that the checker's own library has gone.
    pub is_blamed_by: fn(build_log: &str) -> bool,
    /// Makes a program run under the checker.
    pub launch: fn(&Setup, Command, Destination) -> Result<Launch>,
    /// For a checker whose processor differs from the real one: runs a program on that processor, with no checks.
    pub emulate: Option<fn(Command) -> Result<Command>>,

    /// Reads the findings in a report file.
    pub findings: fn(report: &str) -> Vec<Finding>,
    /// A finding's raw text, with names for the frames that have only an address.
    pub symbolized: fn(raw: &str, resolve: &mut Resolve) -> String,
    /// The tool's own failure, if the last report or the output of a dead process tells of one.
    pub breakdown: fn(report: &str, output: &str, had_started: bool) -> Option<String>,
    /// What to do about a breakdown that is a limit of the tool, which no reinstalling would mend.
    pub workaround: fn(breakdown: &str) -> Option<&'static str>,
    /// Whether the tool may have counted other defects as repeats of this one, and so not have shown them.
    pub may_stand_for_others: fn(&Finding) -> bool,

    /// Whether a finding in a `--binary` is one that our runtime would have prevented, and that no suppression can
    /// describe.
    pub is_druntimes_noise: fn(&Finding) -> bool,
    /// What is left out of the check of a `--binary`, as it would be reported falsely without our runtime.
    pub unchecked_in_prebuilt: fn(program: &Path) -> Option<&'static str>,
}

/// Gives the name, file and line of a frame, with one frame for each inlined call.
pub(super) type Resolve<'a> = dyn FnMut(Frame) -> Vec<Frame> + 'a;

/// A defect that proves that a checker works here.
pub(crate) struct Planted {
    /// The body of a unittest. `app/probe/self_test.rs` supplies the imports and the variable `sink`.
    pub test: &'static str,
    /// The finding that it must draw.
    pub category: Category,
    /// Whether the tool alone would miss it, so that a runtime which links but does nothing is noticed.
    pub needs_hooks: bool,
}

impl Definition {
    /// False only for `dub-isolate` on its own.
    pub(crate) fn checks_anything(&self) -> bool {
        !self.categories.is_empty()
    }
}
