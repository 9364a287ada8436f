//! `--sarif`: the run as a SARIF 2.1.0 log, for code scanning and editors.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::advice::help;
use super::finding::title;
use super::problem::{Checkout, Problem, problems};
use super::text::printable_lines;
use crate::finding::{Frame, Stack};
use crate::outcome::{CheckerStatus, Outcome};

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn write(outcome: &Outcome, mut out: impl io::Write) -> io::Result<()> {
    let checkout = Checkout::around(&outcome.root);
    let problems = problems(outcome);
    let rules: BTreeSet<_> = problems.iter().map(rule).collect();
    let rules: Vec<_> = rules.iter().map(|id| json!({ "id": id, "shortDescription": message(id) })).collect();
    let log = json!({
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "dub-sanitize", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "originalUriBaseIds": { "SRCROOT": { "uri": uri(&std::path::absolute(checkout.top.join("."))?.join("")) } },
            "invocations": [invocation(outcome)],
            "results": problems.iter().map(|problem| result(problem, &checkout)).collect::<Vec<_>>(),
        }],
    });
    serde_json::to_writer_pretty(&mut out, &log)?;
    writeln!(out).and_then(|()| out.flush())
}

/// Tells a run that found nothing from one that checked nothing.
fn invocation(outcome: &Outcome) -> Value {
    let errors = outcome.errors.iter().map(|error| ("error", &error.message));
    let checkers = outcome.checkers.iter().flat_map(|checker| {
        let level = if checker.status == CheckerStatus::Unavailable { "error" } else { "warning" };
        checker.reason.iter().chain(&checker.unchecked).map(move |text| (level, text))
    });
    let notes: Vec<_> = errors.chain(checkers).collect();
    let notification = |(level, text): &(&str, &String)| json!({ "level": level, "message": message(text) });
    json!({
        "executionSuccessful": notes.iter().all(|(level, _)| *level != "error"),
        "toolExecutionNotifications": notes.iter().map(notification).collect::<Vec<_>>(),
    })
}

fn rule(problem: &Problem) -> String {
    format!("{}/{}", problem.checker.name(), problem.kind.replace(' ', "-"))
}

fn result(problem: &Problem, checkout: &Checkout) -> Value {
    let advice = problem.finding.and_then(help).map(|help| format!("\nhelp: {help}")).unwrap_or_default();
    let mut stacks = vec![];
    for stack in problem.finding.iter().flat_map(|finding| &finding.stacks) {
        // The schema wants them distinct.
        stacks.extend(Some(self::stack(stack, checkout)).filter(|stack| !stacks.contains(stack)));
    }
    json!({
        "ruleId": rule(problem),
        "level": "error",
        "message": message(&format!("{}{advice}", problem.message)),
        "locations": Vec::from_iter(problem.place.map(|(file, line)| location(file, line, checkout))),
        "stacks": stacks,
        "properties": { "tests": problem.tests.iter().map(|test| title(test)).collect::<Vec<_>>() },
    })
}

fn stack(stack: &Stack, checkout: &Checkout) -> Value {
    let frame = |frame: &Frame| {
        let place = frame.file.as_deref().zip(frame.line);
        let mut location = place.map_or(json!({}), |(file, line)| location(file, line, checkout));
        if let Some(function) = &frame.function {
            location["logicalLocations"] = json!([{ "fullyQualifiedName": function }]);
        }
        json!({ "location": location })
    };
    json!({ "message": message(&stack.label), "frames": stack.frames.iter().map(frame).collect::<Vec<_>>() })
}

fn location(file: &Path, line: u32, checkout: &Checkout) -> Value {
    let path = checkout.path(file);
    let mut artifact = json!({ "uri": uri(&path) });
    if path.is_relative() {
        artifact["uriBaseId"] = json!("SRCROOT");
    }
    json!({ "physicalLocation": { "artifactLocation": artifact, "region": { "startLine": line.max(1) } } })
}

fn uri(path: &Path) -> String {
    let scheme = if path.is_absolute() { "file://" } else { "" };
    format!("{scheme}{}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED_IN_PATHS))
}

/// In a SARIF message, `{0}` is a placeholder and `[a](b)` is a link.
fn message(text: &str) -> Value {
    json!({ "text": printable_lines(text).replace('{', "{{").replace('}', "}}").replace("](", "\\](") })
}
