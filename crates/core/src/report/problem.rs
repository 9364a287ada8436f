//! What code hosts pin to a line of source: each defect, and each test that failed without one.

use std::path::{Path, PathBuf};

use super::defect::defects;
use crate::base::git;
use crate::model::checker::Checker;
use crate::model::finding::{Category, Finding, user_frame};
use crate::model::outcome::{Outcome, Status};
use crate::model::test::Test;

pub(super) struct Problem<'a> {
    pub checker: Checker,
    /// The finding's kind, or how the test ended.
    pub kind: &'a str,
    pub message: String,
    pub place: Option<(&'a Path, u32)>,
    pub finding: Option<&'a Finding>,
    pub tests: Vec<&'a Test>,
}

/// The gravest come first, since GitHub shows only ten annotations for a step.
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
    let mut problems: Vec<_> = defects.chain(failures).collect();
    problems.sort_by_key(Problem::rank);
    problems
}

impl Problem<'_> {
    /// Lower is graver. What corrupts memory comes before what shows by itself, and leaks come last.
    fn rank(&self) -> u8 {
        match self.finding.map(|finding| finding.category) {
            Some(Category::Memory) => 0,
            Some(Category::Race) => 1,
            Some(Category::Uninitialized) => 2,
            Some(Category::Crash) => 3,
            Some(Category::Threading | Category::Other) => 4,
            None => 5,
            Some(Category::Leak) => 6,
        }
    }
}

/// Code hosts count paths from the top of the repository, which may be above the package.
pub(super) struct Checkout<'a> {
    pub top: &'a Path,
    package: &'a Path,
}

impl<'a> Checkout<'a> {
    pub(super) fn around(package: &'a Path) -> Self {
        Self { top: git::guess_top(package).unwrap_or(package), package }
    }

    /// The file to pin a problem to that has no place of its own.
    pub(super) fn recipe(&self) -> &'static Path {
        let found = ["dub.json", "dub.sdl"].into_iter().find(|name| self.package.join(name).exists());
        Path::new(found.unwrap_or("dub.sdl"))
    }

    /// Relative for a file inside the checkout, and absolute for any other.
    pub(super) fn path(&self, file: &Path) -> PathBuf {
        let file = self.package.join(file);
        file.strip_prefix(self.top).unwrap_or(&file).to_owned()
    }
}
