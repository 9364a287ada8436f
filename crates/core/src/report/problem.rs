//! What code hosts pin to a line of source: each defect, and each test that failed without one.

use std::path::{Path, PathBuf};

use super::defect::defects;
use crate::checker::Checker;
use crate::finding::{Finding, user_frame};
use crate::outcome::{Outcome, Status};
use crate::test::Test;

pub(super) struct Problem<'a> {
    pub checker: Checker,
    /// The finding's kind, or how the test ended.
    pub kind: &'a str,
    pub message: String,
    pub place: Option<(&'a Path, u32)>,
    pub finding: Option<&'a Finding>,
    pub tests: Vec<&'a Test>,
}

pub(super) fn problems(outcome: &Outcome) -> Vec<Problem<'_>> {
    let defects = defects(outcome).into_iter().map(|defect| {
        let finding = defect.finding;
        let in_test = defect.tests.first().and_then(|test| test.file.as_deref().zip(test.line));
        Problem {
            checker: defect.checker,
            kind: &finding.kind,
            message: finding.headline(),
            place: finding.file.as_deref().zip(finding.line).or(in_test),
            finding: Some(finding),
            tests: defect.tests,
        }
    });
    let failures = outcome.tests.iter().filter(|result| result.findings.is_empty()).filter_map(|result| {
        let kind = match result.status {
            Status::Failed => "test-failed",
            Status::Crashed => "test-crashed",
            Status::TimedOut => "test-timed-out",
            _ => return None,
        };
        let thrown_at = user_frame(&result.stack).and_then(|frame| frame.file.as_deref().zip(frame.line));
        Some(Problem {
            checker: result.checker,
            kind,
            message: result.reason.as_deref().unwrap_or(kind).to_owned(),
            place: thrown_at.or(result.test.file.as_deref().zip(result.test.line)),
            finding: None,
            tests: vec![&result.test],
        })
    });
    defects.chain(failures).collect()
}

/// Code hosts count paths from the top of the repository, which may be above the package.
pub(super) struct Checkout<'a> {
    pub top: &'a Path,
    package: &'a Path,
}

impl<'a> Checkout<'a> {
    pub fn around(package: &'a Path) -> Self {
        Self {
            top: package.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(package),
            package,
        }
    }

    /// Relative for a file inside the checkout, and absolute for any other.
    pub fn path(&self, file: &Path) -> PathBuf {
        let file = self.package.join(file);
        file.strip_prefix(self.top).unwrap_or(&file).to_owned()
    }
}
