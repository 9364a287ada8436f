//! What a run found out. Every output format is drawn from these types.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::checker::Checker;
use crate::error::Error;
use crate::exit::Exit;
use crate::finding::{Finding, Frame};
use crate::test::Test;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Passed,
    /// It threw, or has a finding.
    Failed,
    /// It raised a signal or left the process.
    Crashed,
    TimedOut,
    Skipped,
    NotRun,
}

impl Status {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Crashed | Self::TimedOut)
    }
}

/// The reason of a skip that `--require` does not accept.
pub const EMULATION_SKIP: &str =
    "throws only on Valgrind's processor, whose `real` has 64 bits; it passes natively";

/// The verdict on one test under one checker.
#[derive(Clone, Debug)]
pub struct TestResult {
    pub test: Arc<Test>,
    pub checker: Checker,
    pub status: Status,
    pub reason: Option<String>,
    pub duration: Duration,
    pub findings: Vec<Finding>,
    /// Where it threw, crashed or hung.
    pub stack: Vec<Frame>,
    /// What it printed. Kept for failures only.
    pub output: String,
}

impl TestResult {
    pub fn new(test: Arc<Test>, checker: Checker, status: Status, reason: Option<String>) -> Self {
        let (duration, output) = (Duration::ZERO, String::new());
        Self { test, checker, status, reason, duration, findings: vec![], stack: vec![], output }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CheckerStatus {
    Ran,
    /// This compiler or system can never run it.
    Skipped,
    /// It could run, but something is missing or broken.
    Unavailable,
}

#[derive(Clone, Debug, Serialize)]
pub struct CheckerResult {
    /// A name rather than a `Checker`, since users also ask for kinds that no toolchain has.
    pub name: String,
    pub status: CheckerStatus,
    pub reason: Option<String>,
    /// What this run could not see, in words.
    pub unchecked: Vec<String>,
}

/// A finding outside any test, such as in a module constructor.
#[derive(Clone, Debug, Serialize)]
pub struct StrayFinding {
    pub checker: Checker,
    #[serde(flatten)]
    pub finding: Finding,
}

/// How many findings one of our suppressions hid.
#[derive(Clone, Debug, Serialize)]
pub struct SuppressionUse {
    /// Its file and line.
    pub entry: String,
    pub reason: String,
    pub matches: usize,
}

/// Everything that one command did.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// The folder that relative paths start from.
    pub root: PathBuf,
    pub checkers: Vec<CheckerResult>,
    pub tests: Vec<TestResult>,
    pub findings: Vec<StrayFinding>,
    pub errors: Vec<Error>,
    pub suppressions: Vec<SuppressionUse>,
    /// How many tests were left to another run, by `--partition` and the like.
    pub deferred: usize,
    /// Under `--run`, how the program ended.
    pub program_exit: Option<Exit>,
}

/// How much of an outcome there was at some moment.
#[derive(Clone, Copy)]
pub struct Tally {
    pub tests: usize,
    outside: usize,
}

impl Outcome {
    pub fn exit(&self) -> Exit {
        let in_tests =
            self.tests.iter().filter(|result| !result.findings.is_empty()).map(|result| result.checker);
        let found = in_tests.chain(self.findings.iter().map(|stray| stray.checker));
        let failed = self.tests.iter().any(|result| result.status.is_failure()).then_some(Exit::TestFailed);
        // Of two equals the first wins, and a program's own code is to be passed on.
        let exits =
            self.program_exit.into_iter().chain(failed).chain(self.errors.iter().map(|error| error.exit));
        exits
            .chain(found.map(|checker| checker.tool().policy().engine.exit_on_finding()))
            .fold(Exit::Success, Exit::or_worse)
    }

    /// Whether every test that was asked for was left to another run.
    pub fn has_nothing_to_do(&self) -> bool {
        self.deferred > 0 && self.tests.is_empty()
    }

    pub fn tally(&self) -> Tally {
        Tally { tests: self.tests.len(), outside: self.findings.len() + self.errors.len() }
    }

    pub fn has_failed_since(&self, then: Tally) -> bool {
        self.has_failed_outside_tests_since(then)
            || self.tests[then.tests..].iter().any(|result| result.status.is_failure())
    }

    pub fn has_failed_outside_tests_since(&self, then: Tally) -> bool {
        self.tally().outside > then.outside
    }

    /// Every finding as its tool wrote it, under the name of its test.
    pub fn raw_reports(&self) -> String {
        let in_tests = self
            .tests
            .iter()
            .flat_map(|result| result.findings.iter().map(|finding| (&*result.test.id.0, finding)));
        let all = in_tests.chain(self.findings.iter().map(|stray| ("outside any test", &stray.finding)));
        all.map(|(owner, finding)| format!("# {owner}\n{}\n", finding.raw)).collect()
    }
}
