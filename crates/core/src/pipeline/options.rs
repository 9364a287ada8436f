//! Everything that one command asks for.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::caps::Absent;
use crate::checker::{Checker, Checking, Collector};
use crate::outcome::TestResult;
use crate::package::Request;
use crate::process::shell_words;
use crate::run::Scheduling;
use crate::select::Selection;

/// What a user can name where a checker goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Checker(Checker),
    Absent(&'static Absent),
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Checker(checker) => checker.name(),
            Self::Absent(absent) => absent.name,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Run,
    List,
    Debug,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub kinds: Vec<Kind>,
    pub action: Action,
    pub request: Request,
    pub compiler: Option<PathBuf>,
    pub dub: Option<PathBuf>,
    /// A program that is already built, to check in place of a package.
    pub binary: Option<PathBuf>,
    pub selection: Selection,
    pub scheduling: Scheduling,
    pub checking: Checking,
    pub fail_fast: bool,
    /// Whether a skipped checker is an error.
    pub require: bool,
    pub junit: Option<PathBuf>,
    pub sarif: Option<PathBuf>,
    /// For the test binary or program.
    pub arguments: Vec<OsString>,
}

impl Options {
    /// The command that reruns just the test of `result`: every option that bears on its verdict.
    pub fn rerun(&self, result: &TestResult) -> String {
        let Self { request, checking, .. } = self;
        let (checker, shown) = (result.checker, |path: &PathBuf| path.display().to_string());
        let mut words: Vec<String> =
            checker.tool().policy().engine.invocation(checker).into_iter().map(Into::into).collect();
        words.extend((!request.program && self.binary.is_none()).then(|| result.test.id.to_string()));
        let paths = [
            ("root", &request.root),
            ("single", &request.single),
            ("compiler", &self.compiler),
            ("dub", &self.dub),
            ("binary", &self.binary),
        ];
        let mut add = |name: &str, values: &mut dyn Iterator<Item = String>| {
            words.extend(values.map(|value| format!("--{name}={value}")))
        };
        paths.into_iter().for_each(|(name, path)| add(name, &mut path.iter().map(shown)));
        add("package", &mut request.packages.iter().cloned());
        add("config", &mut request.config.iter().cloned());
        add("build", &mut request.build_type.iter().cloned());
        add("dub-arg", &mut request.dub_args.iter().cloned());
        add(
            "timeout",
            &mut self.scheduling.timeout.iter().map(|limit| humantime::format_duration(*limit).to_string()),
        );
        add("suppressions", &mut checking.native_suppressions.iter().map(shown));
        add("valgrind-arg", &mut checking.valgrind_args.iter().cloned());
        let flags = [
            ("--workspace", request.workspace),
            ("--run", request.program),
            ("--no-leaks", !checking.leaks),
            ("--recover", checking.recover),
            ("--gc=stock", checking.collector == Collector::Stock),
            ("--track-origins", checking.track_origins),
            ("--", !self.arguments.is_empty()),
        ];
        words.extend(flags.into_iter().filter(|(_, given)| *given).map(|(flag, _)| flag.to_owned()));
        words.extend(self.arguments.iter().map(|argument| argument.to_string_lossy().into_owned()));
        shell_words(words)
    }
}
