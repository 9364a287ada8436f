//! The text of a run for people: a line for each test, then what went wrong, then a summary.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use miette::MietteDiagnostic;
use textwrap::WordSplitter;

use super::defect::{Defect, defects};
use super::finding::{Style, draw, draw_place, draw_threads, title};
use crate::base::error::Error;
use crate::base::exit::Exit;
use crate::base::text::counted;
use crate::base::text::{printable, printable_log};
use crate::model::outcome::{Outcome, Status, TestResult};

const STATUSES: [(Status, &str, &str); 6] = [
    (Status::Passed, "PASS", "passed"),
    (Status::Failed, "FAIL", "failed"),
    (Status::Crashed, "CRASH", "crashed"),
    (Status::TimedOut, "TIMEOUT", "timed out"),
    (Status::Skipped, "SKIP", "skipped"),
    (Status::NotRun, "NOT RUN", "not run"),
];

pub(crate) fn result_line(result: &TestResult, style: Style) -> String {
    let why = result.reason.as_ref().filter(|_| result.status == Status::Skipped);
    let why = why.map_or(String::new(), |reason| format!(" ({})", printable(reason)));
    let time = style.paint().dim().apply_to(format!("{:7.3}s", result.duration.as_secs_f64()));
    format!("{:>7} {time}  {}{why}\n", badge(result.status, style), printable(&title(&result.test)))
}

/// A labelled remark, wrapped under its own start.
pub(crate) fn remark(label: &str, text: &str, style: Style) -> String {
    let head = format!("{label}:");
    let wrapped = wrap(&format!("{head} {text}"), "", "  ", style);
    wrapped.replacen(&head, &style.paint().yellow().apply_to(&head).to_string(), 1)
}

/// Breaks lines at spaces only, so that a path or an option can be copied whole.
fn wrap(text: &str, first_indent: &str, indent: &str, style: Style) -> String {
    let options =
        textwrap::Options::new(style.width).break_words(false).word_splitter(WordSplitter::NoHyphenation);
    printable_log(&textwrap::fill(text, options.initial_indent(first_indent).subsequent_indent(indent)))
        + "\n"
}

/// The tool's own words first, as it wrote them, then ours.
pub(crate) fn error(error: &Error, style: Style) -> String {
    let mut diagnostic = MietteDiagnostic::new(printable_log(&error.message));
    diagnostic.help = error.help.as_deref().map(printable_log);
    error.detail.as_ref().map_or(String::new(), |detail| printable_log(detail) + "\n")
        + &style.render(&diagnostic)
}

/// Each defect that `is_new` to the reader, then each failure with the command that `rerun` gives for it.
pub(crate) fn problems(
    outcome: &Outcome,
    is_new: impl Fn(&Defect) -> bool,
    rerun: impl Fn(&TestResult) -> String,
    style: Style,
) -> impl Iterator<Item = String> {
    let root = &outcome.root;
    let drawn = defects(outcome).into_iter().filter(is_new).map(move |defect| {
        let place = if defect.tests.is_empty() { "  outside any test\n" } else { "" };
        format!("\n{}{place}", draw(defect.finding, &defect.tests, root, style))
    });
    let failures =
        outcome.tests.iter().filter(|result| result.status.is_failure() || !result.threads.is_empty());
    drawn.chain(failures.map(move |result| failure(result, &rerun(result), root, style)))
}

fn failure(result: &TestResult, rerun: &str, root: &Path, style: Style) -> String {
    let heading = style.paint().bold().apply_to(printable(&title(&result.test)).into_owned());
    let mut text = format!("\n{} {heading}\n", badge(result.status, style));
    text += &wrap(result.reason.as_deref().unwrap_or_default(), "  ", "  ", style);
    text += &draw_threads(&result.threads, root, style);
    // A crash that the checker reported has been drawn already.
    let is_drawn =
        !result.threads.is_empty() || !result.findings.is_empty() && result.status == Status::Crashed;
    if !result.stack.is_empty() && !is_drawn {
        let what = match result.status {
            Status::Crashed => "ended here",
            Status::TimedOut => "was here",
            _ => "thrown here",
        };
        text += &draw_place(&result.stack, what, root, style);
    }
    if !result.output.is_empty() {
        let _ = write!(text, "  {}\n{}", style.paint().bold().apply_to("output:"), indented(&result.output));
    }
    text + &format!("  {} {}\n", style.paint().dim().apply_to("rerun:"), printable(rerun))
}

pub(crate) fn summary(outcome: &Outcome, elapsed: Duration, style: Style) -> String {
    let count = |status| outcome.tests.iter().filter(|result| result.status == status).count();
    let counts =
        STATUSES.iter().map(|(status, _, word)| (count(*status), word)).filter(|(count, _)| *count > 0);
    let mut parts: Vec<_> = counts.map(|(count, word)| format!("{count} {word}")).collect();
    parts.push(counted(defects(outcome).len(), "finding"));
    parts.extend((!outcome.errors.is_empty()).then(|| counted(outcome.errors.len(), "error")));
    let paint = style.paint().bold();
    let paint = if outcome.exit() == Exit::Success { paint.green() } else { paint.red() };
    let tests = paint.apply_to(counted(outcome.tests.len(), "test"));
    format!("\n{tests} in {:.1}s: {}\n", elapsed.as_secs_f64(), parts.join(", "))
}

fn badge(status: Status, style: Style) -> console::StyledObject<&'static str> {
    let paint = match status {
        Status::Passed => style.paint().green(),
        Status::Skipped | Status::NotRun => style.paint().yellow(),
        _ => style.paint().red().bold(),
    };
    paint.apply_to(STATUSES.iter().find(|(known, ..)| *known == status).map_or("", |(_, badge, _)| badge))
}

fn indented(text: &str) -> String {
    printable_log(text).lines().flat_map(|line| ["    ", line, "\n"]).collect()
}
