//! `--format json`: one document, whose shape scripts rely on.

use std::io;
use std::path::Path;

use serde::Serialize;

use crate::base::error::Error;
use crate::model::checker::Checker;
use crate::model::finding::{Finding, Frame, Stack};
use crate::model::outcome::{
    CheckerResult, FailureRate, Outcome, Status, StrayFinding, SuppressionUse, TestResult,
};
use crate::model::test::TestId;

pub(crate) const SCHEMA: u32 = 1;

#[derive(Serialize)]
struct JsonReport<'a> {
    schema: u32,
    exit_code: u8,
    checkers: &'a [CheckerResult],
    errors: Vec<String>,
    tests: Vec<JsonTest<'a>>,
    findings: &'a [StrayFinding],
    suppressions: &'a [SuppressionUse],
}

#[derive(Serialize)]
struct JsonTest<'a> {
    id: &'a TestId,
    name: Option<&'a str>,
    package: &'a str,
    checker: Checker,
    file: Option<&'a Path>,
    line: Option<u32>,
    status: Status,
    reason: Option<&'a str>,
    duration_ms: f64,
    findings: &'a [Finding],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    leftovers: &'a [Finding],
    stack: &'a [Frame],
    threads: &'a [Stack],
    output: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure_rate: Option<FailureRate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    earlier_tests: Option<&'a [TestId]>,
}

pub(crate) fn write(outcome: &Outcome, out: impl io::Write) -> io::Result<()> {
    let document = JsonReport {
        schema: SCHEMA,
        exit_code: outcome.exit().code(),
        checkers: &outcome.checkers,
        errors: outcome.errors.iter().map(in_full).collect(),
        tests: outcome.tests.iter().map(entry).collect(),
        findings: &outcome.findings,
        suppressions: &outcome.suppressions,
    };
    write_document(&document, out)
}

pub(crate) fn write_document(document: &impl Serialize, mut out: impl io::Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut out, document)?;
    writeln!(out).and_then(|()| out.flush())
}

pub(crate) fn in_full(error: &Error) -> String {
    [Some(&error.message), error.detail.as_ref(), error.help.as_ref()]
        .into_iter()
        .flatten()
        .cloned()
        .collect::<Vec<_>>()
        .join("\n")
}

fn entry(result: &TestResult) -> JsonTest<'_> {
    let test = &result.test;
    JsonTest {
        id: &test.id,
        name: test.marks.name.as_deref(),
        package: &test.package,
        checker: result.checker,
        file: test.file.as_deref(),
        line: test.line,
        status: result.status,
        reason: result.reason.as_deref(),
        duration_ms: result.duration.as_micros() as f64 / 1000.0,
        findings: &result.findings,
        leftovers: &result.leftovers,
        stack: &result.stack,
        threads: &result.threads,
        output: &result.output,
        failure_rate: result.rate,
        earlier_tests: result.prelude.as_ref().map(|prelude| &prelude.tests[..]),
    }
}
