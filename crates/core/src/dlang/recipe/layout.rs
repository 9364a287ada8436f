//! The line ends and indentation that a recipe uses, which what we add then follows.

/// Keeps the work for each sub-package bounded in a file that is one long line.
const DEEPEST_INDENT: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Layout<'a> {
    pub line_end: &'static str,
    /// One level of indentation.
    pub step: &'a str,
}

impl<'a> Layout<'a> {
    pub(super) fn of(text: &'a str) -> Self {
        let first_end = text.find(['\r', '\n']).map_or("", |at| &text[at..]);
        let line_end = ["\r\n", "\r"].into_iter().find(|end| first_end.starts_with(end)).unwrap_or("\n");
        let indented = text.split(['\r', '\n']).find_map(|line| {
            let code = line.trim_start_matches([' ', '\t']);
            let indent = &line[..line.len() - code.len()];
            let is_statement = code.starts_with(|c: char| c.is_alphabetic() || c == '"');
            (is_statement && (1..=8).contains(&indent.len())).then_some(indent)
        });
        Self { line_end, step: indented.unwrap_or("\t") }
    }

    /// `open`, then `lines` one level inside `indent` with `separator` between them, then a closing brace.
    pub(super) fn block(self, open: &str, lines: &[String], separator: &str, indent: &str) -> String {
        let Self { line_end, step } = self;
        let lines = lines.join(&format!("{separator}{line_end}{indent}{step}"));
        format!("{open}{line_end}{indent}{step}{lines}{line_end}{indent}}}")
    }
}

/// The blanks between the start of the line and `offset`, if nothing else is there.
pub(super) fn indent_at(text: &str, offset: usize) -> Option<&str> {
    let before = text[..offset].trim_end_matches([' ', '\t']);
    let starts_line = before.is_empty() || before.ends_with(['\r', '\n']);
    Some(&text[before.len()..offset]).filter(|indent| starts_line && indent.len() <= DEEPEST_INDENT)
}

pub(super) fn without_last_line_end(text: &str) -> Option<&str> {
    text.strip_suffix("\r\n").or_else(|| text.strip_suffix(['\r', '\n']))
}

pub(super) fn without_first_line_end(text: &str) -> Option<&str> {
    text.strip_prefix("\r\n").or_else(|| text.strip_prefix(['\r', '\n']))
}
