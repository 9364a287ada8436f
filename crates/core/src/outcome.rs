//! What a run found out. Every output format is drawn from these types.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::checker::Checker;
use crate::error::Error;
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

/// Everything that one command did.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// The folder that relative paths start from.
    pub root: PathBuf,
    pub checkers: Vec<CheckerResult>,
    pub tests: Vec<TestResult>,
    pub findings: Vec<StrayFinding>,
    pub errors: Vec<Error>,
}
