//! Every option of the three commands that run tests.
//!
//! An option is declared once, in the table below. Its flag and help, its key in `dub-sanitize.toml` and its
//! place in a failure's rerun line all follow from that declaration. `settings.rs` says what it then does.

mod declaration;
mod settings;
mod value;

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

pub use declaration::{Audience, Declaration};
pub(crate) use settings::Settings;
pub use value::Shape;

use crate::base::process::shell_words;
use crate::checker::{Collector, LeftoverPolicy, Stress, UNSUPPORTED, Unsupported};
use crate::dlang::package::Request;
use crate::model::checker::Checker;
use crate::model::outcome::TestResult;
use crate::stages::select::Partition;
use declaration::{declare_options, flag};
use value::Seed;

declare_options! {
    "What to build" {
        /// The package's folder [default: the nearest one from here upwards]
        root: Option<PathBuf> = flag("root").value("DIR").in_rerun(),
        /// Check this sub-package; may be repeated
        packages: Vec<String> = flag("package").short('p').value("NAME").in_rerun(),
        /// Check the package and all its sub-packages
        workspace: bool = flag("workspace").conflicts(&["package"]).in_rerun(),
        /// Check a single-file package
        single: Option<PathBuf> = flag("single").value("FILE").conflicts(&["package", "workspace"]).in_rerun(),
        /// Also run these single-file programs, one test each, such as 'tests/*.d'; may be repeated
        programs: Vec<String> = flag("programs").value("GLOB").conflicts(&["single", "run"]).configurable().in_rerun(),
        /// The dub configuration
        config: Option<String> = flag("config").short('c').value("NAME").configurable().in_rerun(),
        /// The dub build type [default: unittest; with --run, debug]
        build_type: Option<String> = flag("build").short('b').value("TYPE").in_rerun(),
        /// The D compiler [default: $DC, dub's setting, or one on PATH that can run the checker]
        compiler: Option<PathBuf> = flag("compiler").value("DC").in_rerun(),
        /// The dub program [default: the one on PATH]
        dub: Option<PathBuf> = flag("dub").value("PATH").in_rerun(),
        /// Pass this on to dub; may be repeated
        dub_args: Vec<String> = flag("dub-arg").value("ARG").takes_flags().in_rerun(),
    }
    "What to run" {
        /// List the tests, and run none
        list: bool = flag("list"),
        /// Leave out the tests that this filter matches; may be repeated
        skip: Vec<String> = flag("skip").value("FILTER").configurable(),
        /// Run only tests marked @sanitize for this checker
        marked: bool = flag("marked"),
        /// Run only the tests that the changes since REV can reach [default: HEAD]
        changed: Option<String> = flag("changed").value("REV").alone_means("HEAD"),
        /// Run the tests that have yet to pass; with no record, all of them
        rerun_failed: bool = flag("rerun-failed"),
        /// Run the Kth of N shares of the tests
        partition: Option<Partition> = flag("partition").value("K/N"),
        /// Check the package's program, not its tests
        run: bool = flag("run").in_rerun().conflicts(&[
            "list", "filters", "skip", "marked", "changed", "rerun-failed", "partition", "workspace", "debug", "repeat",
        ]),
    }
    "How to run" {
        /// How many workers run side by side [default: 1; every core when isolating]
        jobs: Option<NonZeroUsize> = flag("jobs").short('j').value("N").configurable(),
        /// Run each test in a process of its own
        isolate: Option<bool> = flag("isolate").configurable()
            .negation("Let tests share a process, whatever dub-sanitize.toml says"),
        /// End a test after this long, such as 30s or 5m [default: 300s; ten times that under Valgrind]
        timeout: Option<Duration> = flag("timeout").value("TIME").configurable().in_rerun(),
        /// Start no test after the first failure
        fail_fast: bool = flag("fail-fast"),
        /// Run each test N times, and count its failures
        repeat: Option<NonZeroU32> = flag("repeat").value("N"),
        /// Run the tests in a random order, which the seed repeats
        shuffle: Option<Seed> = flag("shuffle").value("SEED").alone_means(Seed::RANDOM),
        /// Find the earlier tests that each failure depends on
        bisect: bool = flag("bisect").conflicts(&["list", "debug", "run"]),
        /// Show what tests print as they print it
        no_capture: bool = flag("no-capture"),
        /// Run one test under gdb
        debug: bool = flag("debug").conflicts(&["list"]),
    }
    "Checking" {
        /// Look for leaks, whatever dub-sanitize.toml says
        leaks: Option<bool> = flag("leaks").configurable().in_rerun().on_by_default().negation("Do not look for leaks"),
        /// What to do about descriptors, threads and child processes that a test leaves [default: note]
        leftovers: Option<LeftoverPolicy> = flag("leftovers").value("ACTION").configurable().in_rerun(),
        /// Carry on after a memory error, to collect several from one test
        recover: Option<bool> = flag("recover").configurable().in_rerun()
            .negation("Stop a test at its first memory error, whatever dub-sanitize.toml says"),
        /// The garbage collector [default: checked]
        gc: Option<Collector> = flag("gc").value("GC").configurable().in_rerun(),
        /// How hard to provoke collections and thread schedules [default: normal]
        stress: Option<Stress> = flag("stress").value("LEVEL").configurable().in_rerun(),
        /// Decides what --stress does at each point: a number, or `random` [default: 0]
        seed: Option<Seed> = flag("seed").value("SEED").configurable().in_rerun(),
        /// A suppression file: ours if its name ends in .toml, or else the tool's own; may be repeated
        suppressions: Vec<PathBuf> = flag("suppressions").value("FILE").configurable().in_rerun(),
        /// Suppress today's findings, by adding them to dub-sanitize.toml
        accept: bool = flag("accept").conflicts(&["list", "debug"]),
        /// Exit with 69 where the checker would be skipped
        require: bool = flag("require"),
        /// Exit with 0 even if this compiler can run none of the checkers
        allow_skip: Option<bool> = flag("allow-skip").configurable().conflicts(&["require"]),
    }
    "Valgrind" {
        /// Say where each uninitialized value came from; about twice as slow
        track_origins: Option<bool> = flag("track-origins").only_for(Audience::ValgrindUsers).configurable().in_rerun(),
        /// Pass this on to Valgrind; may be repeated
        valgrind_args: Vec<String> = flag("valgrind-arg").value("ARG").takes_flags().only_for(Audience::ValgrindUsers)
            .configured_as("valgrind-args").in_rerun(),
        /// Check this program as it is, with no dub and no build
        binary: Option<PathBuf> = flag("binary").value("PATH").only_for(Audience::DubValgrind).in_rerun().conflicts(&[
            "filters", "list", "debug", "package", "workspace", "single", "config", "build", "partition", "repeat", "changed",
            "programs", "bisect",
        ]),
    }
    "Output" {
        /// Also write a JUnit report
        junit: Option<PathBuf> = flag("junit").value("FILE"),
        /// Also write a SARIF report
        sarif: Option<PathBuf> = flag("sarif").value("FILE"),
    }
}

/// The words of a command line that are not options.
#[derive(Clone, Debug, Default)]
pub struct Operands {
    /// Empty for those of the configuration.
    pub kinds: Vec<Kind>,
    pub filters: Vec<String>,
    /// For the test binary or program.
    pub arguments: Vec<OsString>,
}

/// What a user can name where a checker goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Checker(Checker),
    Unsupported(&'static Unsupported),
}

impl Kind {
    /// What `dub-isolate` runs by itself.
    pub const NO_CHECKER: Self = Self::Checker(Checker::PLAIN);

    /// Those that D cannot have are among them.
    pub fn sanitizers() -> Vec<Self> {
        Checker::SANITIZERS
            .iter()
            .copied()
            .map(Self::Checker)
            .chain(UNSUPPORTED.iter().map(Self::Unsupported))
            .collect()
    }

    pub fn valgrind_tools() -> Vec<Self> {
        Checker::VALGRIND_TOOLS.iter().copied().map(Self::Checker).collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Checker(checker) => checker.name(),
            Self::Unsupported(unsupported) => unsupported.name,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Run,
    List,
    Debug,
}

impl Options {
    pub fn isolating(self) -> Self {
        Self { isolate: Some(true), ..self }
    }

    pub fn action(&self) -> Action {
        match (self.list, self.debug) {
            (true, _) => Action::List,
            (_, true) => Action::Debug,
            _ => Action::Run,
        }
    }

    pub fn request(&self) -> Request {
        let Self { root, packages, workspace, single, config, build_type, dub_args, run, .. } = self.clone();
        Request {
            root,
            packages,
            workspace,
            single,
            config,
            build_type,
            dub_args,
            default_config: None,
            program: run,
        }
    }

    /// Whether the command line leaves some tests unwanted.
    pub fn has_filters(&self) -> bool {
        !self.operands.filters.is_empty() || !self.skip.is_empty() || self.marked
    }

    /// These options with the configurable ones of `stronger` laid over them. Lists add up.
    pub fn under(mut self, stronger: &Self) -> Self {
        for declaration in Self::declarations().iter().filter(|declaration| declaration.key.is_some()) {
            for text in declaration.texts(stronger) {
                declaration.set(&mut self, &text).expect("a value can be read from its own text");
            }
        }
        self
    }

    /// The command that reruns the test of `result`, with every test and option that bears on its verdict.
    pub fn rerun(&self, result: &TestResult) -> String {
        let checker = result.checker;
        let mut words: Vec<String> = checker.definition().command.iter().map(|&word| word.into()).collect();
        words.extend(result.prelude.iter().flat_map(|prelude| &prelude.tests).map(ToString::to_string));
        if !self.run && self.binary.is_none() {
            words.push(result.test.id.to_string());
        }
        if let Some(prelude) = &result.prelude {
            words.extend(prelude.shuffle.map(|seed| format!("--shuffle={seed}")));
            words.extend((prelude.had_workers || self.jobs.is_some()).then(|| "--jobs=1".into()));
            words.extend((self.isolate == Some(false)).then(|| "--no-isolate".into()));
        }
        let flaky = result.rate.filter(|rate| rate.failures < rate.rounds);
        words.extend(flaky.map(|rate| format!("--repeat={}", rate.rounds)));
        let repeated = Self::declarations().iter().filter(|declaration| declaration.is_in_rerun);
        words.extend(repeated.flat_map(|declaration| declaration.flags(self)));
        if !self.operands.arguments.is_empty() {
            words.push("--".into());
            words.extend(
                self.operands.arguments.iter().map(|argument| argument.to_string_lossy().into_owned()),
            );
        }
        shell_words(words)
    }
}
