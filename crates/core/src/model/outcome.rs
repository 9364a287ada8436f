//! What a run found out. Every output format is drawn from these types.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::base::error::Error;
use crate::base::exit::Exit;
use crate::model::checker::Checker;
use crate::model::finding::{Finding, Frame, Stack};
use crate::model::test::{Test, TestId};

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

/// The verdict on one test under one checker.
#[derive(Clone, Debug)]
pub struct TestResult {
    pub test: Arc<Test>,
    pub checker: Checker,
    pub status: Status,
    pub reason: Option<String>,
    /// Whether it was skipped because it needs the real processor, which `--require` does not accept.
    pub needs_real_processor: bool,
    pub duration: Duration,
    pub findings: Vec<Finding>,
    /// What it left open or running, where that is no failure.
    pub leftovers: Vec<Finding>,
    /// Where it threw, crashed or hung.
    pub stack: Vec<Frame>,
    /// Every thread and suspended fiber of a test that hung or was interrupted, with like stacks grouped.
    pub threads: Vec<Stack>,
    /// What it printed. Kept for failures only.
    pub output: String,
    /// Set for a failure under `--repeat`.
    pub rate: Option<FailureRate>,
    /// Set for a failure that involves earlier tests.
    pub prelude: Option<Prelude>,
}

/// How often a repeated test failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct FailureRate {
    pub rounds: u32,
    pub failures: u32,
    /// Counted from 1.
    pub first_failing_round: u32,
}

/// The tests that must run before another, in the same process, for its failure to recur.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prelude {
    pub tests: Vec<TestId>,
    /// The seed that puts them in that order, if it is not `dub test`'s.
    pub shuffle: Option<u64>,
    /// Whether the run had several workers, among which a rerun must not share them out.
    pub had_workers: bool,
}

impl TestResult {
    pub fn new(test: Arc<Test>, checker: Checker, status: Status, reason: Option<String>) -> Self {
        let (duration, output) = (Duration::ZERO, String::new());
        Self {
            test,
            checker,
            status,
            reason,
            needs_real_processor: false,
            duration,
            findings: vec![],
            leftovers: vec![],
            stack: vec![],
            threads: vec![],
            output,
            rate: None,
            prelude: None,
        }
    }

    pub fn stopped_early(test: Arc<Test>, checker: Checker) -> Self {
        Self::new(test, checker, Status::NotRun, Some("the run stopped early".into()))
    }

    /// Adds a line to the reason.
    pub fn explain(&mut self, line: &str) {
        self.reason = Some(self.reason.take().map_or(line.to_owned(), |reason| format!("{reason}\n{line}")));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CheckerStatus {
    Ran,
    /// This compiler or system can never run it.
    Skipped,
    /// It could run, but something is missing or broken.
    Unavailable,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct CheckerResult {
    /// A name rather than a `Checker`, since users also ask for kinds that no toolchain has.
    pub name: String,
    pub status: CheckerStatus,
    pub reason: Option<String>,
    /// What this run could not see, in words.
    pub unchecked: Vec<String>,
}

/// A finding outside any test, such as in a module constructor.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct StrayFinding {
    pub checker: Checker,
    #[serde(flatten)]
    pub finding: Finding,
}

/// How many findings one of our suppressions hid.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct SuppressionUse {
    /// Its file and line.
    pub entry: String,
    pub reason: String,
    pub matches: usize,
}

/// Everything that one command did.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outcome {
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
pub(crate) struct Tally {
    pub tests: usize,
    outside: usize,
}

impl Outcome {
    /// Whether every test that was asked for was left to another run.
    pub(crate) fn has_nothing_to_do(&self) -> bool {
        self.deferred > 0 && self.tests.is_empty()
    }

    pub(crate) fn tally(&self) -> Tally {
        Tally { tests: self.tests.len(), outside: self.findings.len() + self.errors.len() }
    }

    pub(crate) fn has_failed_since(&self, then: Tally) -> bool {
        self.has_failed_outside_tests_since(then)
            || self.tests[then.tests..].iter().any(|result| result.status.is_failure())
    }

    pub(crate) fn has_failed_outside_tests_since(&self, then: Tally) -> bool {
        self.tally().outside > then.outside
    }

    /// Every finding as its tool wrote it, under the name of its test.
    pub(crate) fn raw_reports(&self) -> String {
        let in_tests = self
            .tests
            .iter()
            .flat_map(|result| result.findings.iter().map(|finding| (&*result.test.id.0, finding)));
        let all = in_tests.chain(self.findings.iter().map(|stray| ("outside any test", &stray.finding)));
        all.map(|(owner, finding)| format!("# {owner}\n{}\n", finding.raw)).collect()
    }
}
