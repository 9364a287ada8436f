//! Draws a finding like a compiler's error: the source with labels, short stacks, and a line of help.

use std::fmt::Write;
use std::path::Path;

use console::measure_text_width;
use miette::{Diagnostic, GraphicalReportHandler, GraphicalTheme, MietteDiagnostic};

use super::advice::help;
use super::snippet::{Label, snippets};
use crate::base::text::printable;
use crate::model::finding::{Finding, Frame, Owner, Role, Stack, user_frame};
use crate::model::test::Test;

/// How many frames of a stack, and how many tests, are listed without `-v`.
const LISTED: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub color: bool,
    pub width: usize,
    /// Show every frame and every test.
    pub verbose: bool,
}

impl Style {
    /// For text that goes into a file.
    pub const PLAIN: Self = Self { color: false, width: 120, verbose: false };

    pub(super) fn render(self, diagnostic: &dyn Diagnostic) -> String {
        let theme = if self.color { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
        let handler = GraphicalReportHandler::new_themed(theme).with_width(self.width.max(20));
        let mut text = String::new();
        handler
            .with_break_words(false)
            .render_report(&mut text, diagnostic)
            .expect("a String takes any text");
        text
    }

    pub fn paint(self) -> console::Style {
        console::Style::new().force_styling(self.color)
    }
}

/// The finding, and the `tests` that reached it. Paths are shown, and read, relative to `root`.
pub(crate) fn draw(finding: &Finding, tests: &[&Test], root: &Path, style: Style) -> String {
    let labels = finding.stacks.iter().filter(|stack| stack.role != Role::Context);
    let labels: Vec<_> = labels.filter_map(|stack| label(&stack.frames, &stack.label)).collect();
    style.render(&MietteDiagnostic::new(printable(&finding.headline())))
        + &snippets(&labels, root, style)
        + &draw_details(finding, tests, root, style)
}

/// The finding without its source, for places that show or link the source themselves.
pub(crate) fn describe(finding: &Finding, tests: &[&Test], root: &Path) -> String {
    format!("{}\n{}", printable(&finding.headline()), draw_details(finding, tests, root, Style::PLAIN))
}

fn draw_details(finding: &Finding, tests: &[&Test], root: &Path, style: Style) -> String {
    let mut text = String::new();
    for stack in &finding.stacks {
        let frames = match stack.role {
            Role::Context if !style.verbose => {
                user_frame(&stack.frames).map_or(&[][..], std::slice::from_ref)
            }
            _ => &stack.frames,
        };
        if !frames.is_empty() {
            text += &draw_stack(&stack.label, frames, root, style);
        }
    }
    text += &draw_tests(tests, style);
    if let Some(help) = help(finding) {
        let footer = style.render(&MietteDiagnostic::new("").with_help(printable(help)));
        text.extend(footer.split_inclusive('\n').skip(1));
    }
    text
}

/// Where a test threw, crashed or hung: the source with `what` as its label, then the stack.
pub(crate) fn draw_place(frames: &[Frame], what: &str, root: &Path, style: Style) -> String {
    snippets(label(frames, what).as_slice(), root, style) + &draw_frames(frames, root, style)
}

/// The threads and fibers of a test that hung: the source where the first few are, then each stack.
pub(crate) fn draw_threads(threads: &[Stack], root: &Path, style: Style) -> String {
    let marked = threads.iter().filter(|stack| stack.role != Role::Context).take(LISTED);
    let labels: Vec<_> = marked.filter_map(|stack| label(&stack.frames, &stack.label)).collect();
    let stacks = threads.iter().map(|stack| draw_stack(&stack.label, &stack.frames, root, style));
    snippets(&labels, root, style) + &stacks.collect::<String>()
}

pub(super) fn draw_stack(label: &str, frames: &[Frame], root: &Path, style: Style) -> String {
    format!("  {}:\n{}", style.paint().bold().apply_to(printable(label)), draw_frames(frames, root, style))
}

/// The test's id, and its name if it has one.
pub(crate) fn title(test: &Test) -> String {
    test.marks.name.as_ref().map_or_else(|| test.id.to_string(), |name| format!("{} {name}", test.id))
}

fn label<'a>(frames: &'a [Frame], text: &'a str) -> Option<Label<'a>> {
    let frame = user_frame(frames)?;
    Some(Label { file: frame.file.as_deref()?, line: frame.line?, text })
}

/// One line for each of the user's frames, and for the runtime function that the innermost one called.
pub(crate) fn draw_frames(frames: &[Frame], root: &Path, style: Style) -> String {
    let is_users = |frame: &Frame| frame.owner == Owner::User;
    let (frames, folding) = match (frames.iter().position(is_users), frames.iter().rposition(is_users)) {
        (Some(first), Some(last)) if !style.verbose => {
            let called = first.checked_sub(1).filter(|&called| !is_plumbing(&frames[called]));
            (&frames[called.unwrap_or(first)..=last], true)
        }
        _ => (frames, false),
    };
    let dim = |text: String| format!("    {}\n", style.paint().dim().apply_to(text));
    let (mut text, mut seen) = (String::new(), 0);
    for (index, run) in frames.chunk_by(|a, b| folding && !is_users(a) && !is_users(b)).enumerate() {
        if index == LISTED && !style.verbose {
            return text + &dim(format!("… {} more", frames.len() - seen));
        }
        seen += run.len();
        text += &match run {
            [frame] if index == 0 || !folding || is_users(frame) => draw_frame(frame, root, style),
            [_] => dim("… 1 runtime frame".to_owned()),
            _ => dim(format!("… {} runtime frames", run.len())),
        };
    }
    text
}

/// Whether it is a call that the user did not write: a compiler's hook, or a part of our runtime.
fn is_plumbing(frame: &Frame) -> bool {
    frame
        .function
        .as_ref()
        .is_some_and(|name| ["_d_", "dubsan", "__wrap_"].iter().any(|start| name.starts_with(start)))
}

fn draw_frame(frame: &Frame, root: &Path, style: Style) -> String {
    let name = printable(frame.function.as_deref().or(frame.symbol.as_deref()).unwrap_or("(unknown)"));
    let place = match (&frame.file, frame.line, &frame.address) {
        _ if frame.owner == Owner::Runtime && !style.verbose && name != "(unknown)" => String::new(),
        (Some(file), Some(line), _) => {
            format!("{}:{line}", file.strip_prefix(root).unwrap_or(file).display())
        }
        (_, _, Some(address)) => format!("{}+{:#x}", address.object.display(), address.offset),
        _ => String::new(),
    };
    if place.is_empty() {
        return format!("    {name}\n");
    }
    let fits = measure_text_width(&name) + measure_text_width(&place) + 6 <= style.width;
    let gap = if fits { "  " } else { "\n      " };
    format!("    {name}{gap}{}\n", style.paint().dim().apply_to(printable(&place)))
}

fn draw_tests(tests: &[&Test], style: Style) -> String {
    let heading = match tests.len() {
        0 => return String::new(),
        1 => "in the test".to_owned(),
        count => format!("in {count} tests"),
    };
    let listed = if style.verbose { tests.len() } else { tests.len().min(LISTED) };
    let mut text = format!("  {}:\n", style.paint().bold().apply_to(heading));
    text.extend(tests[..listed].iter().map(|test| format!("    {}\n", printable(&title(test)))));
    if listed < tests.len() {
        let _ = writeln!(text, "    … {} more", tests.len() - listed);
    }
    text
}
