//! `--junit`: one suite for each package and checker, in the dialect of Jenkins's schemas.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::time::Duration;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::finding::{Style, describe, draw_frames, title};
use super::text::{printable, printable_lines};
use crate::finding::Finding;
use crate::outcome::{CheckerStatus, Outcome, Status, TestResult};

/// The suite, and the class, of what happened outside any test.
const OUTSIDE: &str = "outside tests";

struct Case<'a> {
    class: String,
    name: String,
    time: Duration,
    /// `None` for a pass.
    verdict: Option<Verdict>,
    output: &'a str,
}

struct Verdict {
    /// `failure`, `error` or `skipped`.
    element: &'static str,
    message: String,
    detail: String,
}

pub fn write(outcome: &Outcome, out: impl io::Write) -> io::Result<()> {
    let mut suites = BTreeMap::<_, Vec<_>>::new();
    for result in &outcome.tests {
        suites.entry((&result.test.package, result.checker)).or_default().push(result);
    }
    let mut xml = Writer::new_with_indent(out, ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").write_inner_content(|xml| {
        for ((package, checker), results) in suites {
            let cases: Vec<_> = results.iter().map(|result| test_case(result, &outcome.root)).collect();
            write_suite(xml, &format!("{package} ({})", checker.name()), &cases)?;
        }
        match &outside_cases(outcome)[..] {
            [] => Ok(()),
            cases => write_suite(xml, OUTSIDE, cases),
        }
    })?;
    let mut out = xml.into_inner();
    writeln!(out).and_then(|()| out.flush())
}

fn test_case<'a>(result: &'a TestResult, root: &Path) -> Case<'a> {
    let element = match result.status {
        Status::Passed => None,
        Status::Failed => Some("failure"),
        Status::Crashed | Status::TimedOut => Some("error"),
        Status::Skipped | Status::NotRun => Some("skipped"),
    };
    let verdict = element.map(|element| {
        let reason = result.reason.clone().unwrap_or_else(|| "not run".to_owned());
        let mut detail = format!("{reason}\n{}", draw_frames(&result.stack, root, Style::PLAIN));
        detail.extend(result.findings.iter().map(|finding| describe(finding, &[], root)));
        Verdict { element, message: result.findings.first().map_or(reason, Finding::headline), detail }
    });
    // Viewers merge cases of one class and name, so the checker is part of the class.
    let class = format!("{}.{}", result.checker.name(), result.test.module);
    Case { class, name: title(&result.test), time: result.duration, verdict, output: &result.output }
}

/// Without these, a failed build would be a report with no failure in it.
fn outside_cases(outcome: &Outcome) -> Vec<Case<'_>> {
    let findings = outcome.findings.iter().map(|stray| {
        let detail = describe(&stray.finding, &[], &outcome.root);
        (stray.checker.name(), Verdict { element: "failure", message: stray.finding.headline(), detail })
    });
    let errors = outcome.errors.iter().map(|error| {
        let detail = error.detail.clone().unwrap_or_default();
        ("error", Verdict { element: "error", message: error.message.clone(), detail })
    });
    let checkers = outcome.checkers.iter().filter_map(|checker| {
        let element = match checker.status {
            CheckerStatus::Ran => return None,
            CheckerStatus::Skipped => "skipped",
            CheckerStatus::Unavailable => "error",
        };
        let message = checker.reason.clone().unwrap_or_default();
        Some((checker.name.as_str(), Verdict { element, detail: message.clone(), message }))
    });
    let case = |((name, verdict), number)| {
        let (class, name) = (OUTSIDE.to_owned(), format!("{name} #{number}"));
        Case { class, name, time: Duration::ZERO, verdict: Some(verdict), output: "" }
    };
    findings.chain(errors).chain(checkers).zip(1..).map(case).collect()
}

fn write_suite(xml: &mut Writer<impl io::Write>, name: &str, cases: &[Case]) -> io::Result<()> {
    let verdicts = || cases.iter().filter_map(|case| case.verdict.as_ref());
    let count = |element| verdicts().filter(|verdict| verdict.element == element).count().to_string();
    let attributes = [
        ("name", &*printable(name)),
        ("tests", &cases.len().to_string()),
        ("failures", &count("failure")),
        ("errors", &count("error")),
        ("skipped", &count("skipped")),
        ("time", &seconds(cases.iter().map(|case| case.time).sum())),
    ];
    let suite = xml.create_element("testsuite").with_attributes(attributes);
    suite.write_inner_content(|xml| cases.iter().try_for_each(|case| write_case(xml, case))).map(drop)
}

fn write_case(xml: &mut Writer<impl io::Write>, case: &Case) -> io::Result<()> {
    let (class, name, time) = (printable(&case.class), printable(&case.name), seconds(case.time));
    let element = xml.create_element("testcase");
    let element = element.with_attributes([("classname", &*class), ("name", &name), ("time", &time)]);
    let Some(verdict) = &case.verdict else { return element.write_empty().map(drop) };
    element.write_inner_content(|xml| {
        // The older schema allows `skipped` nothing but text.
        let message = printable(&verdict.message);
        xml.create_element(verdict.element)
            .with_attributes((verdict.element != "skipped").then_some(("message", &*message)))
            .write_text_content(BytesText::new(&printable_lines(&verdict.detail)))?;
        if !case.output.is_empty() {
            xml.create_element("system-out")
                .write_text_content(BytesText::new(&printable_lines(case.output)))?;
        }
        Ok(())
    })?;
    Ok(())
}

fn seconds(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64())
}
