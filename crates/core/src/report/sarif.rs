//! `--sarif`: the run as a SARIF 2.1.0 log, for code scanning and editors.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_sarif::sarif::{
    self, ArtifactLocation, Invocation, Location, LogicalLocation, Message, MultiformatMessageString,
    Notification, PhysicalLocation, PropertyBag, Region, ReportingDescriptor, ResultLevel, Run, Sarif,
    StackFrame, ToolComponent,
};

use super::advice::help;
use super::finding::title;
use super::json::write_document;
use super::problem::{Checkout, Problem, problems};
use crate::base::text::printable_lines;
use crate::model::finding::{Frame, Stack};
use crate::model::outcome::{CheckerStatus, Outcome};

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// The name for the top of the repository, which relative paths count from.
const BASE: &str = "SRCROOT";

pub(crate) fn write(outcome: &Outcome, out: impl io::Write) -> io::Result<()> {
    let checkout = Checkout::around(&outcome.root);
    let problems = problems(outcome);
    let top = uri(&std::path::absolute(checkout.top.join("."))?.join(""));
    let run = Run::builder()
        .tool(driver(&problems))
        .original_uri_base_ids(BTreeMap::from([(BASE.into(), ArtifactLocation::builder().uri(top).build())]))
        .invocations([invocation(outcome)])
        .results(Vec::from_iter(problems.iter().map(|problem| result(problem, &checkout))))
        .build();
    write_document(&Sarif::builder().version("2.1.0").runs([run]).build(), out)
}

fn driver(problems: &[Problem]) -> ToolComponent {
    let describe = |id: String| {
        let description = MultiformatMessageString::builder().text(escaped(&id)).build();
        ReportingDescriptor::builder().id(id).short_description(description).build()
    };
    let rules = BTreeSet::from_iter(problems.iter().map(rule)).into_iter().map(describe);
    ToolComponent::builder()
        .name("dub-sanitize")
        .version(env!("CARGO_PKG_VERSION"))
        .rules(Vec::from_iter(rules))
        .build()
}

/// Tells a run that found nothing from one that checked nothing.
fn invocation(outcome: &Outcome) -> Invocation {
    let errors = outcome.errors.iter().map(|error| ("error", &error.message));
    let checkers = outcome.checkers.iter().flat_map(|checker| {
        let level = if checker.status == CheckerStatus::Unavailable { "error" } else { "warning" };
        checker.reason.iter().chain(&checker.unchecked).map(move |text| (level, text))
    });
    let notes: Vec<_> = errors.chain(checkers).collect();
    let notification = |&(level, text): &(&str, &String)| {
        Notification::builder().level(level).message(message(text)).build()
    };
    Invocation::builder()
        .execution_successful(notes.iter().all(|(level, _)| *level != "error"))
        .tool_execution_notifications(Vec::from_iter(notes.iter().map(notification)))
        .build()
}

fn rule(problem: &Problem) -> String {
    format!("{}/{}", problem.checker.name(), problem.kind.replace(' ', "-"))
}

fn result(problem: &Problem, checkout: &Checkout) -> sarif::Result {
    let advice = problem.finding.and_then(help).map(|help| format!("\nhelp: {help}")).unwrap_or_default();
    let mut stacks = vec![];
    for stack in problem.finding.iter().flat_map(|finding| &finding.stacks) {
        // The schema wants them distinct.
        stacks.extend(Some(self::stack(stack, checkout)).filter(|stack| !stacks.contains(stack)));
    }
    // GitHub rejects the whole file if one result has no location.
    let (file, line) = problem.place.unwrap_or_else(|| (checkout.recipe(), 1));
    let tests = BTreeMap::from([("tests".into(), problem.tests.iter().map(|test| title(test)).collect())]);
    sarif::Result::builder()
        .rule_id(rule(problem))
        .level(ResultLevel::Error)
        .message(message(&format!("{}{advice}", problem.message)))
        .locations([Location::builder().physical_location(place(file, line, checkout)).build()])
        .stacks(stacks)
        .properties(PropertyBag::builder().additional_properties(tests).build())
        .build()
}

fn stack(stack: &Stack, checkout: &Checkout) -> sarif::Stack {
    let frame = |frame: &Frame| {
        let function = |name| vec![LogicalLocation::builder().fully_qualified_name(name).build()];
        let location = Location {
            physical_location: frame
                .file
                .as_deref()
                .zip(frame.line)
                .map(|(file, line)| place(file, line, checkout)),
            logical_locations: frame.function.as_ref().map(function),
            ..Location::builder().build()
        };
        StackFrame::builder().location(location).build()
    };
    sarif::Stack::builder()
        .message(message(&stack.label))
        .frames(Vec::from_iter(stack.frames.iter().map(frame)))
        .build()
}

fn place(file: &Path, line: u32, checkout: &Checkout) -> PhysicalLocation {
    let path = checkout.path(file);
    let artifact = ArtifactLocation {
        uri_base_id: path.is_relative().then(|| BASE.into()),
        ..ArtifactLocation::builder().uri(uri(&path)).build()
    };
    let region = Region::builder().start_line(line.max(1)).build();
    PhysicalLocation::builder().artifact_location(artifact).region(region).build()
}

fn uri(path: &Path) -> String {
    let scheme = if path.is_absolute() { "file://" } else { "" };
    format!("{scheme}{}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED_IN_PATHS))
}

fn message(text: &str) -> Message {
    Message::builder().text(escaped(text)).build()
}

/// In a SARIF message, `{0}` is a placeholder and `[a](b)` is a link.
fn escaped(text: &str) -> String {
    printable_lines(text).replace('{', "{{").replace('}', "}}").replace("](", "\\](")
}
