//! The checkers. Each is one module that supplies its flags, environment, runtime parts and parser;
//! nothing outside this folder asks which one is running.

mod address;
mod heap;
mod helgrind;
mod leak;
mod memcheck;
mod plain;
#[cfg(test)]
mod samples;
mod sanitizer;
mod sanitizer_failure;
mod sanitizer_library;
mod sanitizer_options;
pub mod sanitizer_report;
mod thread;
mod valgrind;
pub mod valgrind_xml;
mod wording;

use std::fmt;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};

use crate::cache::Stamp;
use crate::error::Result;
use crate::exit::Exit;
use crate::finding::{Category, Finding};
use crate::host::Host;
use crate::process::Command;
use crate::toolchain::Compiler;

static SUPPRESSIONS: Dir = include_dir!("$CARGO_MANIFEST_DIR/suppressions");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Checker {
    Address,
    Leak,
    Thread,
    Memcheck,
    Helgrind,
    Drd,
    /// No tool: `dub-isolate` on its own.
    None,
}

impl Checker {
    pub const SANITIZERS: [Self; 3] = [Self::Address, Self::Leak, Self::Thread];
    pub const VALGRIND_TOOLS: [Self; 3] = [Self::Memcheck, Self::Helgrind, Self::Drd];

    pub fn name(self) -> &'static str {
        match self {
            Self::Address => "address",
            Self::Leak => "leak",
            Self::Thread => "thread",
            Self::Memcheck => "memcheck",
            Self::Helgrind => "helgrind",
            Self::Drd => "drd",
            Self::None => "none",
        }
    }

    /// What its findings can be, apart from crashes and the unforeseen.
    pub fn categories(self) -> &'static [Category] {
        match self {
            Self::Address => &[Category::Memory, Category::Leak],
            Self::Leak => &[Category::Leak],
            Self::Memcheck => &[Category::Memory, Category::Leak, Category::Uninitialized],
            Self::Thread | Self::Helgrind | Self::Drd => &[Category::Race, Category::Threading],
            Self::None => &[],
        }
    }

    pub fn tool(self) -> &'static dyn Tool {
        match self {
            Self::Address => &address::Address,
            Self::Leak => &leak::Leak,
            Self::Thread => &thread::Thread,
            Self::Memcheck => &memcheck::Memcheck,
            Self::Helgrind => &helgrind::HELGRIND,
            Self::Drd => &helgrind::DRD,
            Self::None => &plain::Plain,
        }
    }
}

impl fmt::Display for Checker {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What the pipeline asks of a checker.
pub trait Tool: Sync {
    fn policy(&self) -> Policy;

    /// What to add to the build.
    fn instrument(&self, setup: &Setup, compiler: &Compiler) -> Result<Instrumentation>;

    /// Makes `program` run under the checker.
    fn launch(&self, setup: &Setup, program: Command, destination: Destination) -> Result<Launch>;

    /// Whether `finding` is one that our runtime would have prevented, and that no suppression can describe.
    fn is_druntimes_noise(&self, _finding: &Finding) -> bool {
        false
    }

    /// A check that is left out of the user's own `program`, as it would report falsely without our runtime.
    fn unchecked_in_prebuilt(&self, _program: &Path) -> Option<&'static str> {
        None
    }
}

/// The fixed facts about a checker.
pub struct Policy {
    /// Completes "finds ...".
    pub finds: &'static str,
    /// Whether a finding ends the test.
    pub halts: bool,
    pub slowdown: &'static str,
    pub engine: Engine,
    /// The body of a unittest that must draw a finding of this category, or the checker does not work here.
    pub planted: Option<(&'static str, Category)>,
}

/// What several checkers have in common because one program or library runs them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Sanitizer,
    Valgrind,
    Native,
}

impl Engine {
    /// Why this compiler or system can never run the checker, and the nearest thing that it can.
    pub fn refusal(self, checker: Checker, compiler: &Compiler, os: &str) -> Option<String> {
        match self {
            Self::Sanitizer => sanitizer::refusal(checker, compiler.family, os),
            Self::Valgrind => valgrind::refusal(checker, os),
            Self::Native => None,
        }
    }

    /// The programs besides the compiler that the checker depends on.
    pub fn programs(self) -> Result<Vec<PathBuf>> {
        Ok(if self == Self::Valgrind { vec![valgrind::find()?] } else { vec![] })
    }

    /// What to try when the planted defect does not build, or is not caught.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::Sanitizer => {
                "install the sanitizer runtimes that your C compiler links (on Debian: apt install gcc libasan8 \
                 libtsan2), or use an official LDC download, which has its own; leak checks also fail under strace or gdb"
            }
            Self::Valgrind => {
                "install a newer Valgrind, with the C library's debug symbols (on Debian: libc6-dbg)"
            }
            Self::Native => "check that the compiler can build and run a program",
        }
    }

    /// What to try after the `breakdown` of a checker that has passed its self-test.
    pub fn remedy_for(self, breakdown: &str) -> &'static str {
        sanitizer_failure::way_round(breakdown).unwrap_or(self.remedy())
    }

    pub fn exit_on_finding(self) -> Exit {
        if self == Self::Valgrind { Exit::ValgrindFinding } else { Exit::SanitizerFinding }
    }

    /// How much longer than usual a test may take by default.
    pub fn patience(self) -> u32 {
        if self == Self::Valgrind { 10 } else { 1 }
    }

    pub fn findings(self, report: &str) -> Vec<Finding> {
        match self {
            Self::Sanitizer => sanitizer_report::parse(&sanitizer_failure::corrected(report))
                .into_iter()
                .map(heap::reword)
                .collect(),
            Self::Valgrind => valgrind::findings(report).into_iter().map(heap::reword).collect(),
            Self::Native => vec![],
        }
    }

    /// The tool's own failure, if the last `report` or `output` of a dead process tells of one.
    pub fn breakdown(self, report: &str, output: &str, had_started: bool) -> Option<String> {
        match self {
            // Once a sanitizer has started, it writes only to its report, and the output is the test's.
            Self::Sanitizer => sanitizer_failure::breakdown(report)
                .or(sanitizer_report::fatal(output).filter(|_| !had_started)),
            Self::Valgrind => valgrind_xml::fatal(report).or_else(|| valgrind_xml::fatal(output)),
            Self::Native => None,
        }
    }

    /// For an engine whose processor differs from the real one: `program` on that processor, with no checks.
    pub fn emulate(self, program: Command) -> Option<Command> {
        (self == Self::Valgrind).then(|| valgrind::emulate(program).ok())?
    }

    /// The command that runs `checker`, up to its filters.
    pub fn invocation(self, checker: Checker) -> Vec<&'static str> {
        match self {
            Self::Sanitizer => vec!["dub-sanitize", checker.name()],
            Self::Valgrind => vec!["dub-valgrind", checker.name()],
            Self::Native => vec!["dub-isolate"],
        }
    }
}

/// The user's choices about how to check.
#[derive(Clone, Debug)]
pub struct Checking {
    pub leaks: bool,
    pub recover: bool,
    pub collector: Collector,
    /// Files in the tools' own suppression formats.
    pub native_suppressions: Vec<PathBuf>,
    pub track_origins: bool,
    pub valgrind_args: Vec<String>,
}

impl Default for Checking {
    fn default() -> Self {
        Self {
            leaks: true,
            recover: false,
            collector: Collector::Checked,
            native_suppressions: vec![],
            track_origins: false,
            valgrind_args: vec![],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collector {
    /// Ours, which lets the checker see inside GC memory
    Checked,
    /// druntime's own, for tests of the collector itself
    Stock,
}

/// What kind of executable a checker is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// Our own build, with druntime.
    Druntime,
    /// Our own build, without druntime.
    BetterC,
    /// The user's `--binary`, which has none of our runtime.
    Prebuilt,
}

/// One checker, as the user asked for it.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub host: &'a Host,
    pub checker: Checker,
    pub checking: &'a Checking,
    pub subject: Subject,
}

impl Setup<'_> {
    pub fn engine(&self) -> Engine {
        self.checker.tool().policy().engine
    }

    pub fn instrument(&self, compiler: &Compiler) -> Result<Instrumentation> {
        let mut added = self.checker.tool().instrument(self, compiler)?;
        if self.engine() == Engine::Sanitizer {
            added.essentials.push("dubsan/common/defaults.d");
            added.libraries = sanitizer_library::stamps(self.host, compiler, &added.flags)?;
        }
        Ok(added)
    }

    pub fn launch(&self, program: Command, destination: Destination) -> Result<Launch> {
        let leaks = self.checking.leaks && matches!(destination, Destination::Folder(_));
        let program = program
            .env(
                "DUB_SANITIZE_GC",
                if self.checking.collector == Collector::Stock { "stock" } else { "checked" },
            )
            .env("DUB_SANITIZE_LEAKS", if leaks { "1" } else { "0" });
        self.checker.tool().launch(self, program, destination)
    }
}

/// What a checker adds to a build.
#[derive(Clone, Debug, Default, Hash)]
pub struct Instrumentation {
    /// For every compile and link.
    pub flags: Vec<String>,
    /// For the executable's link only.
    pub link_flags: Vec<String>,
    /// Files and folders under `dub-templates/runtime/`, compiled together with `dubsan/core`.
    pub runtime: Vec<&'static str>,
    /// Like `runtime`, for what the link needs even where the rest does not fit the druntime.
    pub essentials: Vec<&'static str>,
    /// Further objects, which need flags of their own.
    pub units: Vec<Unit>,
    /// The checker's own libraries, so that nothing built or proved with one is trusted with another.
    pub libraries: Vec<Stamp>,
    /// A symbol that only an instrumented binary has.
    pub proof: Option<&'static str>,
    /// What this toolchain leaves out of the check.
    pub unchecked: Vec<String>,
}

/// Sources that one compiler call makes into one object.
#[derive(Clone, Debug, Hash)]
pub struct Unit {
    /// Relative to `dub-templates/runtime/`, or absolute for a file of the toolchain's.
    pub sources: Vec<PathBuf>,
    pub flags: Vec<String>,
}

impl Unit {
    /// Whether this is the toolchain's own code, built again our way.
    pub fn replaces_library_code(&self) -> bool {
        self.sources.iter().all(|source| source.is_absolute())
    }
}

/// Where a checker's reports go.
#[derive(Clone, Copy)]
pub enum Destination<'a> {
    /// Into `report.<pid>` in this folder.
    Folder(&'a Path),
    /// To the terminal, stopping the program so that a debugger can look at it.
    Debugger,
}

pub struct Launch {
    pub command: Command,
    /// Settings of the user's that were not applied.
    pub notes: Vec<String>,
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}
