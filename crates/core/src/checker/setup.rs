//! How the user wants to check, and what a checker makes of that for a build and for a launch.

use std::path::{Path, PathBuf};

use super::Definition;
use crate::base::cache::Stamp;
use crate::base::error::Result;
use crate::base::host::Host;
use crate::base::process::Command;
use crate::dlang::toolchain::Compiler;
use crate::model::checker::Checker;

/// The user's choices about how to check.
#[derive(Clone, Debug)]
pub(crate) struct Checking {
    pub leaks: bool,
    pub leftovers: LeftoverPolicy,
    pub recover: bool,
    pub collector: Collector,
    pub stress: Stress,
    /// Decides every random choice that `stress` makes.
    pub seed: u64,
    /// Files in the tools' own suppression formats.
    pub native_suppressions: Vec<PathBuf>,
    pub track_origins: bool,
    pub valgrind_args: Vec<String>,
}

impl Default for Checking {
    fn default() -> Self {
        Self {
            leaks: true,
            leftovers: LeftoverPolicy::Note,
            recover: false,
            collector: Collector::Checked,
            stress: Stress::Normal,
            seed: 0,
            native_suppressions: vec![],
            track_origins: false,
            valgrind_args: vec![],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Collector {
    /// Ours, which lets the checker see inside GC memory
    Checked,
    /// druntime's own, for tests of the collector itself
    Stock,
}

impl Collector {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Checked => "checked",
            Self::Stock => "stock",
        }
    }
}

/// What comes of the descriptors, threads and child processes that a test leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LeftoverPolicy {
    Ignore,
    Note,
    Deny,
}

/// How hard the runtime tries to provoke the collections and thread schedules that a short test never meets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stress {
    Off,
    Normal,
    Hard,
}

impl Stress {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Normal => "normal",
            Self::Hard => "hard",
        }
    }
}

/// What kind of executable a checker is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Subject {
    /// Our own build, with druntime.
    Druntime,
    /// Our own build, without druntime.
    BetterC,
    /// The user's `--binary`, which has none of our runtime.
    Prebuilt,
}

/// One checker, as the user asked for it.
#[derive(Clone, Copy)]
pub(crate) struct Setup<'a> {
    pub host: &'a Host,
    pub checker: Checker,
    pub checking: &'a Checking,
    pub subject: Subject,
}

impl Setup<'_> {
    pub(crate) fn definition(&self) -> &'static Definition {
        self.checker.definition()
    }

    pub(crate) fn instrument(&self, compiler: &Compiler) -> Result<Instrumentation> {
        (self.definition().instrument)(self, compiler)
    }

    /// Makes `program` run under the checker, and tells the runtime inside it how to check.
    pub(crate) fn launch(&self, program: Command, destination: Destination) -> Result<Launch> {
        let checking = self.checking;
        let leaks = checking.leaks && matches!(destination, Destination::Folder(_));
        let program = program
            .env("DUB_SANITIZE_GC", checking.collector.name())
            .env("DUB_SANITIZE_LEAKS", if leaks { "1" } else { "0" })
            .env(
                "DUB_SANITIZE_LEFTOVERS",
                if checking.leftovers == LeftoverPolicy::Ignore { "0" } else { "1" },
            )
            .env("DUB_SANITIZE_STRESS", checking.stress.name())
            .env("DUB_SANITIZE_SEED", checking.seed.to_string());
        (self.definition().launch)(self, program, destination)
    }
}

/// What a checker adds to a build.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Instrumentation {
    /// For every compile and link.
    pub flags: Vec<String>,
    /// For the executable's link only.
    pub link_flags: Vec<String>,
    /// Whether the runtime hooks druntime and Phobos, or only runs the tests. `dubsan/all.d` picks the modules.
    pub has_hooks: bool,
    /// Further objects, which need flags of their own.
    pub units: Vec<Unit>,
    /// What GCC needs to instrument the C and C++ that a recipe compiles. Empty if the checker sees plain code too.
    pub c_flags: Vec<String>,
    /// Whether each thread-local variable is to have a gap after it, for a red zone.
    pub pads_thread_locals: bool,
    /// How to build Phobos again, for a checker that sees only instrumented code.
    pub phobos: Option<CheckedPhobos>,
    /// The checker's own libraries, so that nothing built or proved with one is trusted with another.
    pub libraries: Vec<Stamp>,
    /// How the name of a symbol starts that only an instrumented object has. The checked Phobos goes without it.
    pub proof: Option<&'static str>,
    /// What this toolchain leaves out of the check.
    pub unchecked: Vec<String>,
}

/// How Phobos is to be built with a sanitizer's checks.
#[derive(Clone, Debug, Hash)]
pub(crate) struct CheckedPhobos {
    pub flags: Vec<String>,
    /// Files and folders under `std/` that are built as in the stock library.
    pub unchecked_parts: &'static [&'static str],
}

/// Sources that one compiler call makes into one object.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Unit {
    /// Relative to `dub-templates/runtime/`, or absolute for a file of the toolchain's.
    pub sources: Vec<PathBuf>,
    pub flags: Vec<String>,
}

impl Unit {
    /// Whether this is the toolchain's own code, built again our way.
    pub(crate) fn replaces_library_code(&self) -> bool {
        self.sources.iter().all(|source| source.is_absolute())
    }
}

/// Where a checker's reports go.
#[derive(Clone, Copy)]
pub(crate) enum Destination<'a> {
    /// Into `report.<pid>` in this folder.
    Folder(&'a Path),
    /// To the terminal, stopping the program so that a debugger can look at it.
    Debugger,
}

pub(crate) struct Launch {
    pub command: Command,
    /// Settings of the user's that were not applied.
    pub notes: Vec<String>,
}
