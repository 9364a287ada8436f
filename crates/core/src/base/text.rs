//! Makes the user's text safe to show: what a test prints or is named must not steer a terminal,
//! nor a CI runner that reads our output.

use std::borrow::Cow;
use std::fmt::Display;

/// Starts a command of GitHub Actions in its older syntax, anywhere in a line.
const OLD_COMMAND: &str = "##[";

/// `text` on one line, with every control character spelled out, as in `\n` and `\u{1b}`.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |_| false)
}

/// As [`printable`], but keeping tabs and line ends. The result is also legal in XML.
pub(crate) fn printable_lines(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), |c| matches!(c, '\n' | '\t')).into_owned()
}

/// As [`printable_lines`], for our own output, where GitHub Actions takes a line that starts with `::` for
/// a command, however it is indented.
pub(crate) fn printable_log(text: &str) -> String {
    let disarm = |line: &str| line.replacen("::", r"\u{3a}:", line.trim_start().starts_with("::").into());
    printable_lines(text).split_inclusive('\n').map(disarm).collect()
}

/// A number with its noun: "1 byte", "8 bytes".
pub(crate) fn counted<N: Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == N::from(1) { "" } else { "s" })
}

fn escape(text: &str, keep: fn(char) -> bool) -> Cow<'_, str> {
    // Beside the controls: marks that break or reorder a line, and the two that XML forbids.
    let is_unsafe = |c: char| {
        let special =
            matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
        (c.is_control() || special) && !keep(c)
    };
    if !text.contains(is_unsafe) && !text.contains(OLD_COMMAND) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if is_unsafe(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.replace(OLD_COMMAND, r"#\u{23}[").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out_and_letters_are_not() {
        let text = "é\x1b[2J\u{9b}\u{202e}\0\r\n\t\r";
        assert_eq!(printable(text), r"é\u{1b}[2J\u{9b}\u{202e}\u{0}\r\n\t\r");
        assert_eq!(printable_lines(text), "é\\u{1b}[2J\\u{9b}\\u{202e}\\u{0}\n\t\\r");
    }

    #[test]
    fn nothing_reads_as_a_command_to_a_ci_runner() {
        assert_eq!(
            printable_log("a::b\n  ::error::c\nd ##[error]"),
            "a::b\n  \\u{3a}:error::c\nd #\\u{23}[error]"
        );
    }
}
