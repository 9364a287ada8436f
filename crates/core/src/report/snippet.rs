//! The user's source with labels on it, drawn by miette.

use std::path::Path;

use console::{measure_text_width, truncate_str};
use miette::{LabeledSpan, MietteDiagnostic, NamedSource, Report};

use super::finding::Style;
use super::text::printable;

/// Columns taken by the line numbers, and by the arrow that leads to a label.
const GUTTER: usize = 8;
const ARROW: usize = 4;

pub struct Label<'a> {
    pub file: &'a Path,
    pub line: u32,
    pub text: &'a str,
}

/// One box for each file, in the order of the labels. A file that cannot be read is left out.
pub fn snippets(labels: &[Label], root: &Path, style: Style) -> String {
    let mut files = vec![];
    for label in labels {
        if !files.contains(&label.file) {
            files.push(label.file);
        }
    }
    let draw = |file| {
        let labels: Vec<_> = labels.iter().filter(|label| label.file == file).collect();
        snippet(file, &labels, root, style)
    };
    files.into_iter().filter_map(draw).collect()
}

fn snippet(file: &Path, labels: &[&Label], root: &Path, style: Style) -> Option<String> {
    let bytes = std::fs::read(root.join(file)).ok()?;
    let source = String::from_utf8_lossy(&bytes);
    let room = style.width.saturating_sub(GUTTER).max(20);
    let (mut text, mut spans) = (String::new(), vec![]);
    for (line, number) in source.trim_start_matches('\u{feff}').lines().zip(1u32..) {
        // Only the lines near a label are drawn; the others just keep the count.
        if labels.iter().any(|label| label.line.abs_diff(number) <= 2) {
            let line = line.trim_end().replace('\t', "    ");
            let line = printable(&line);
            let line = truncate_str(&line, room, "…");
            let mut words: Vec<_> =
                labels.iter().filter(|label| label.line == number).map(|label| label.text).collect();
            words.dedup();
            if !words.is_empty() {
                let primary = labels[0].line == number;
                spans.push(span(&line, text.len(), &printable(&words.join("; ")), room, primary));
            }
            text += &line;
        }
        text.push('\n');
    }
    let name = file.strip_prefix(root).unwrap_or(file).to_string_lossy();
    let report = Report::new(MietteDiagnostic::new("").with_labels(spans))
        .with_source_code(NamedSource::new(printable(&name), text));
    // miette draws one file for each diagnostic, under a headline that we leave empty and drop.
    Some(style.render(report.as_ref()).split_once('\n')?.1.to_owned())
}

/// Underlines the statement on `line`. The label hangs from the middle, so a tight fit underlines less.
fn span(line: &str, offset: usize, label: &str, room: usize, primary: bool) -> LabeledSpan {
    let code = line.trim_start();
    let indent = line.len() - code.len();
    let code = code.split(" //").next().unwrap_or(code).trim_end();
    let spare = room.saturating_sub(indent + ARROW + measure_text_width(label));
    let range = (offset + indent, truncate_str(code, (2 * spare).max(1), "").len());
    let new = if primary { LabeledSpan::new_primary_with_span } else { LabeledSpan::new_with_span };
    new(Some(label.to_owned()), range)
}
