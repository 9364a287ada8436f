//! The user's source with labels on it, drawn by miette.

use std::path::Path;

use console::{measure_text_width, truncate_str};
use miette::{LabeledSpan, MietteDiagnostic, NamedSource, Report};

use super::finding::Style;
use crate::base::text::printable;

/// Columns taken by the line numbers, and by the arrow that leads to a label.
const GUTTER: usize = 8;
const ARROW: usize = 4;
/// How many lines around the labels miette may draw.
const NEAR: u32 = 2;
/// How far apart two labels may be and still share a box.
const REACH: u32 = 8;

pub(super) struct Label<'a> {
    pub file: &'a Path,
    pub line: u32,
    pub text: &'a str,
}

/// One box for each group of labels that are near each other, in the order of the labels. A file that cannot be
/// read is left out. miette's own grouping draws all that lies between labels that are far apart.
pub(super) fn snippets(labels: &[Label], root: &Path, style: Style) -> String {
    let mut by_place: Vec<_> = labels.iter().enumerate().collect();
    by_place.sort_by_key(|(_, label)| (label.file, label.line));
    let mut groups: Vec<_> = by_place
        .chunk_by(|(_, a), (_, b)| a.file == b.file && b.line - a.line <= REACH)
        .map(Vec::from)
        .collect();
    groups.iter_mut().for_each(|group| group.sort_by_key(|(order, _)| *order));
    groups.sort_by_key(|group| group[0].0);
    let draw = |group: Vec<(usize, &Label)>| {
        let labels: Vec<_> = group.into_iter().map(|(_, label)| label).collect();
        snippet(labels[0].file, &labels, root, style)
    };
    groups.into_iter().filter_map(draw).collect()
}

fn snippet(file: &Path, labels: &[&Label], root: &Path, style: Style) -> Option<String> {
    let bytes = std::fs::read(root.join(file)).ok()?;
    let source = String::from_utf8_lossy(&bytes);
    let room = style.width.saturating_sub(GUTTER).max(20);
    let numbers = || labels.iter().map(|label| label.line);
    let (first, last) = (numbers().min()?, numbers().max()?);
    let (mut text, mut spans) = (String::new(), vec![]);
    for (line, number) in source.trim_start_matches('\u{feff}').lines().zip(1u32..) {
        // The lines above the labels are not drawn, and just keep the count.
        if number > last.saturating_add(NEAR) {
            break;
        }
        if number.saturating_add(NEAR) >= first {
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
