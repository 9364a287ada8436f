//! `--junit`: one suite for each package and checker, as Jenkins and GitLab read it.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::finding::{Style, describe, draw_frames, draw_stack, title};
use super::problem::Checkout;
use crate::base::text::{printable, printable_lines};
use crate::model::finding::Finding;
use crate::model::outcome::{CheckerStatus, Outcome, Status, TestResult};

/// The suite, and the class, of what happened outside any test.
const OUTSIDE: &str = "outside tests";

pub(crate) fn write(outcome: &Outcome, mut out: impl io::Write) -> io::Result<()> {
    let checkout = Checkout::around(&outcome.root);
    let mut suites = BTreeMap::<_, Vec<_>>::new();
    for result in &outcome.tests {
        let case = test_case(result, &outcome.root, &checkout);
        suites.entry((&result.test.package, result.checker)).or_default().push(case);
    }
    let mut report = Report::unnamed();
    for ((package, checker), cases) in suites {
        report.add_test_suite(suite(&format!("{package} ({checker})"), cases));
    }
    let outside = outside_cases(outcome);
    if !outside.is_empty() {
        report.add_test_suite(suite(OUTSIDE, outside));
    }
    // Jenkins's schema allows this count on each suite, but not on the root, which comes first.
    let skipped = format!(" skipped=\"{}\"", report.skipped);
    out.write_all(report.to_string().map_err(io::Error::other)?.replacen(&skipped, "", 1).as_bytes())?;
    out.flush()
}

fn suite(name: &str, cases: Vec<TestCase>) -> TestSuite {
    let mut suite = TestSuite::new(&*printable(name));
    suite.set_time(cases.iter().filter_map(|case| case.time).sum()).add_test_cases(cases);
    suite
}

fn test_case(result: &TestResult, root: &Path, checkout: &Checkout) -> TestCase {
    let explain = |status| {
        let reason = result.reason.clone().unwrap_or_else(|| "not run".to_owned());
        let mut detail = format!("{reason}\n{}", draw_frames(&result.stack, root, Style::PLAIN));
        let threads = result.threads.iter();
        detail.extend(threads.map(|it| draw_stack(&it.label, &it.frames, root, Style::PLAIN)));
        detail.extend(result.findings.iter().map(|finding| describe(finding, &[], root)));
        explained(status, &result.findings.first().map_or(reason, Finding::headline), &detail)
    };
    let status = match result.status {
        Status::Passed => TestCaseStatus::success(),
        Status::Failed => explain(failure()),
        Status::Crashed | Status::TimedOut => explain(error()),
        Status::Skipped | Status::NotRun => explain(TestCaseStatus::skipped()),
    };
    let mut case = TestCase::new(&*printable(&title(&result.test)), status);
    // Viewers merge cases of one class and name, so the checker is part of the class.
    case.set_classname(&*printable(&format!("{}.{}", result.checker, result.test.module)));
    case.set_time(result.duration);
    if let Some(file) = &result.test.file {
        case.extra.insert("file".into(), (&*printable(&checkout.path(file).to_string_lossy())).into());
    }
    if !result.output.is_empty() {
        case.set_system_out(&*printable_lines(&result.output));
    }
    case
}

/// Without these, a failed build would be a report with no failure in it.
fn outside_cases(outcome: &Outcome) -> Vec<TestCase> {
    let findings = outcome.findings.iter().map(|stray| {
        let detail = describe(&stray.finding, &[], &outcome.root);
        (stray.checker.name(), explained(failure(), &stray.finding.headline(), &detail))
    });
    let errors = outcome.errors.iter().map(|fault| {
        ("error", explained(error(), &fault.message, fault.detail.as_deref().unwrap_or_default()))
    });
    let checkers = outcome.checkers.iter().filter_map(|checker| {
        let status = match checker.status {
            CheckerStatus::Ran => return None,
            CheckerStatus::Skipped => TestCaseStatus::skipped(),
            CheckerStatus::Unavailable => error(),
        };
        let reason = checker.reason.as_deref().unwrap_or_default();
        Some((checker.name.as_str(), explained(status, reason, reason)))
    });
    let case = |((name, status), number)| {
        let mut case = TestCase::new(format!("{name} #{number}"), status);
        case.set_classname(OUTSIDE);
        case
    };
    findings.chain(errors).chain(checkers).zip(1..).map(case).collect()
}

fn failure() -> TestCaseStatus {
    TestCaseStatus::non_success(NonSuccessKind::Failure)
}

fn error() -> TestCaseStatus {
    TestCaseStatus::non_success(NonSuccessKind::Error)
}

fn explained(mut status: TestCaseStatus, message: &str, detail: &str) -> TestCaseStatus {
    // Jenkins's older schema allows `skipped` nothing but text.
    if !matches!(status, TestCaseStatus::Skipped { .. }) {
        status.set_message(&*printable(message));
    }
    status.set_description(&*printable_lines(detail));
    status
}
