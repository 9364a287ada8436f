//! Everything that one command asks for.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::caps::Absent;
use crate::checker::{Checker, Checking, Collector};
use crate::config::{self, Config};
use crate::outcome::TestResult;
use crate::package::Request;
use crate::process::shell_words;
use crate::run::Scheduling;
use crate::select::Selection;
use crate::suppress;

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
    /// Empty for those of the configuration.
    pub kinds: Vec<Kind>,
    pub action: Action,
    pub request: Request,
    pub compiler: Option<PathBuf>,
    pub dub: Option<PathBuf>,
    /// A program that is already built, to check in place of a package.
    pub binary: Option<PathBuf>,
    /// The revision of `--changed`.
    pub changed: Option<String>,
    /// What the command line says of the options that the configuration can also set. They take effect,
    /// in the next three fields, through `for_checker`.
    pub flags: config::Options,
    pub selection: Selection,
    pub scheduling: Scheduling,
    pub checking: Checking,
    pub accept: bool,
    pub fail_fast: bool,
    /// Whether a skipped checker is an error.
    pub require: bool,
    pub junit: Option<PathBuf>,
    pub sarif: Option<PathBuf>,
    /// For the test binary or program.
    pub arguments: Vec<OsString>,
}

impl Options {
    /// These options as they apply to `checker`, once the configuration has had its say.
    pub fn for_checker(&self, checker: Checker, config: &Config) -> Self {
        let (set, usual) = (config.options(checker, self.flags.clone()), Checking::default());
        let configured_skips = set.skip.iter().map(|text| text.as_str().into()).collect();
        Self {
            selection: Selection { configured_skips, ..self.selection.clone() },
            scheduling: Scheduling {
                jobs: set.jobs.map(usize::from),
                isolate: set.isolate.unwrap_or_default(),
                timeout: set.timeout,
                ..self.scheduling.clone()
            },
            checking: Checking {
                leaks: set.leaks.unwrap_or(usual.leaks),
                recover: set.recover.unwrap_or(usual.recover),
                collector: set.gc.unwrap_or(usual.collector),
                native_suppressions: set
                    .suppressions
                    .into_iter()
                    .filter(|file| !suppress::is_ours(file))
                    .collect(),
                track_origins: set.track_origins.unwrap_or(usual.track_origins),
                valgrind_args: set.valgrind_args,
            },
            ..self.clone()
        }
    }

    /// The command that reruns just the test of `result`: every option that bears on its verdict.
    pub fn rerun(&self, result: &TestResult) -> String {
        let Self { request, flags, .. } = self;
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
        add("timeout", &mut flags.timeout.iter().map(|limit| humantime::format_duration(*limit).to_string()));
        add("suppressions", &mut flags.suppressions.iter().map(shown));
        add("valgrind-arg", &mut flags.valgrind_args.iter().cloned());
        let switches = [
            ("--workspace", request.workspace),
            ("--run", request.program),
            ("--leaks", flags.leaks == Some(true)),
            ("--no-leaks", flags.leaks == Some(false)),
            ("--recover", flags.recover == Some(true)),
            ("--no-recover", flags.recover == Some(false)),
            ("--gc=checked", flags.gc == Some(Collector::Checked)),
            ("--gc=stock", flags.gc == Some(Collector::Stock)),
            ("--track-origins", flags.track_origins == Some(true)),
            ("--", !self.arguments.is_empty()),
        ];
        words.extend(switches.into_iter().filter(|(_, given)| *given).map(|(flag, _)| flag.to_owned()));
        words.extend(self.arguments.iter().map(|argument| argument.to_string_lossy().into_owned()));
        shell_words(words)
    }
}
