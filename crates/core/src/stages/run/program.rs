//! A program as one test. Whatever happens in its process is its own doing, constructors and all.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Observer;
use crate::base::error::Error;
use crate::base::sync::lock;
use crate::model::checker::Checker;
use crate::model::finding::Finding;
use crate::model::outcome::{Status, TestResult};
use crate::model::test::Test;

/// Gathers the results and findings of a program's run into one verdict, and passes the rest on.
pub(crate) struct ProgramObserver<'a> {
    program: &'a Arc<Test>,
    outer: &'a dyn Observer,
    own: Mutex<Option<TestResult>>,
    /// Those from before `main`, and those in any unittests that the program runs.
    other_findings: Mutex<Vec<Finding>>,
}

impl<'a> ProgramObserver<'a> {
    pub(crate) fn new(program: &'a Arc<Test>, outer: &'a dyn Observer) -> Self {
        Self { program, outer, own: Mutex::default(), other_findings: Mutex::default() }
    }

    pub(crate) fn verdict(self, checker: Checker) -> TestResult {
        let not_run =
            || TestResult::new(self.program.clone(), checker, Status::NotRun, Some("did not start".into()));
        let mut result = lock(&self.own).take().unwrap_or_else(not_run);
        result.findings.splice(..0, lock(&self.other_findings).drain(..));
        if let Some(first) = result.findings.first().filter(|_| !result.status.is_failure()) {
            (result.status, result.reason) = (Status::Failed, Some(first.headline()));
        }
        result
    }
}

impl Observer for ProgramObserver<'_> {
    fn judged(&self, result: TestResult) {
        if Arc::ptr_eq(&result.test, self.program) {
            *lock(&self.own) = Some(result);
        } else {
            lock(&self.other_findings).extend(result.findings);
        }
    }

    fn stray(&self, _: Checker, finding: Finding) {
        lock(&self.other_findings).push(finding);
    }

    fn error(&self, error: Error) {
        self.outer.error(error);
    }

    fn slow(&self, test: &Test, elapsed: Duration) {
        self.outer.slow(test, elapsed);
    }

    fn printed(&self, bytes: &[u8]) {
        self.outer.printed(bytes);
    }

    fn note(&self, text: &str) {
        self.outer.note(text);
    }
}
