//! D's tokens, as far as we need them: words, strings and single marks, with brackets paired.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TokenKind {
    /// An identifier, a keyword or a number.
    Word,
    /// A string literal other than `q{...}`, whose `q{` is a bracket and whose inside is tokens.
    String,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub kind: TokenKind,
    pub line: u32,
    pub column: u32,
    start: usize,
    end: usize,
    /// The index after this token or, for an opening bracket, after its partner.
    after: usize,
}

pub(super) struct Tokens<'a> {
    text: &'a str,
    pub list: Vec<Token>,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let (mut list, mut open) = (Vec::<Token>::new(), vec![]);
        let (mut start, mut line, mut line_start) = (0, 1u32, 0);
        while let Some((kind, length)) = scan(&text[start..]) {
            let end = start + length;
            let piece = &text[start..end];
            if let Some(kind) = kind {
                let (column, after) = ((start - line_start + 1) as u32, list.len() + 1);
                match piece {
                    "(" | "[" | "{" | "q{" => open.push(list.len()),
                    ")" | "]" | "}" => open.pop().into_iter().for_each(|index| list[index].after = after),
                    _ => {}
                }
                list.push(Token { kind, line, column, start, end, after });
            } else if let Some(next_line) = line_directive(piece) {
                line = next_line.saturating_sub(1);
            }
            for (at, mark) in piece.match_indices(is_line_end) {
                line_start = start + at + mark.len();
                if !(mark == "\r" && text[line_start..].starts_with('\n')) {
                    line = line.saturating_add(1);
                }
            }
            start = end;
        }
        Self { text, list }
    }

    pub(super) fn len(&self) -> usize {
        self.list.len()
    }

    /// The token's text; empty past the end.
    pub(super) fn at(&self, index: usize) -> &'a str {
        self.list.get(index).map_or("", |token| &self.text[token.start..token.end])
    }

    pub(super) fn is(&self, index: usize, kind: TokenKind) -> bool {
        self.list.get(index).is_some_and(|token| token.kind == kind)
    }

    /// The index after the token, or after the whole group that it opens.
    pub(super) fn after(&self, index: usize) -> usize {
        self.list.get(index).map_or(index + 1, |token| token.after)
    }

    /// The text between the bracket at `index` and its partner.
    pub(super) fn inside(&self, index: usize) -> Option<&'a str> {
        self.text.get(self.span_inside(index)?)
    }

    /// Where that text lies, counted from after any byte order mark.
    pub(super) fn span_inside(&self, index: usize) -> Option<std::ops::Range<usize>> {
        Some(self.list.get(index)?.end..self.list[self.after(index) - 1].start)
    }

    /// The parts of the dotted name at `index`, and the index after it.
    pub(super) fn dotted_name(&self, mut index: usize) -> (Vec<&'a str>, usize) {
        let mut parts = vec![];
        while self.is(index, TokenKind::Word) {
            parts.push(self.at(index));
            if self.at(index + 1) != "." {
                return (parts, index + 1);
            }
            index += 2;
        }
        (parts, index)
    }
}

/// The kind and length of what `rest` starts with; no kind for blanks and comments, `None` at the end.
fn scan(rest: &str) -> Option<(Option<TokenKind>, usize)> {
    let through =
        |from: usize, end: &str| rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len());
    let until = |stop: fn(char) -> bool| rest.find(stop).unwrap_or(rest.len());
    let string = |length: usize| {
        (Some(TokenKind::String), length + usize::from(rest[length..].starts_with(['c', 'w', 'd'])))
    };
    let first = rest.chars().next()?;
    Some(match rest.as_bytes() {
        [0 | 0x1a, ..] => return None,
        // `#` starts a shebang or a `#line`.
        [b'/', b'/', ..] | [b'#', ..] => (None, until(is_line_end)),
        [b'/', b'*', ..] => (None, through(2, "*/")),
        [b'/', b'+', ..] => (None, nested(rest, 0, "/+", "+/")),
        [b'"', ..] => string(escaped(rest, b'"')),
        [b'\'', ..] => (Some(TokenKind::Other), escaped(rest, b'\'')),
        [b'`', ..] => string(through(1, "`")),
        [b'r', b'"', ..] => string(through(2, "\"")),
        [b'q', b'"', ..] => string(through(delimited(rest), "\"")),
        [b'q', b'{', ..] => (Some(TokenKind::Other), 2),
        _ if first.is_whitespace() => (None, until(|c| !c.is_whitespace())),
        _ if is_word(first) => match until(|c| !is_word(c)) {
            length if &rest[..length] == "__EOF__" => return None,
            length => (Some(TokenKind::Word), length),
        },
        _ => (Some(TokenKind::Other), first.len_utf8()),
    })
}

pub(super) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn is_line_end(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{2028}' | '\u{2029}')
}

fn line_directive(piece: &str) -> Option<u32> {
    piece.strip_prefix('#')?.trim_start().strip_prefix("line")?.split_whitespace().next()?.parse().ok()
}

/// The length of a literal that ends at the first `quote` with no backslash before it.
fn escaped(rest: &str, quote: u8) -> usize {
    let mut at = 1;
    while let Some(&byte) = rest.as_bytes().get(at) {
        if byte == quote {
            return at + 1;
        }
        at += if byte == b'\\' { 2 } else { 1 };
    }
    rest.len()
}

/// Where the `open` at `at` is balanced.
fn nested(rest: &str, mut at: usize, open: &str, close: &str) -> usize {
    let mut depth = 0;
    while at < rest.len() {
        let here = &rest.as_bytes()[at..];
        if here.starts_with(open.as_bytes()) {
            (depth, at) = (depth + 1, at + open.len());
        } else if here.starts_with(close.as_bytes()) {
            (depth, at) = (depth - 1, at + close.len());
            if depth == 0 {
                break;
            }
        } else {
            at += 1;
        }
    }
    at
}

/// Where the closing quote of `q"(...)"`, `q"/.../"` or a heredoc stands.
fn delimited(rest: &str) -> usize {
    let body = &rest[2..];
    let (delimiter, heredoc) = match body.chars().next() {
        Some('(') => return nested(rest, 2, "(", ")"),
        Some('[') => return nested(rest, 2, "[", "]"),
        Some('{') => return nested(rest, 2, "{", "}"),
        Some('<') => return nested(rest, 2, "<", ">"),
        Some(first) if !is_word(first) => (&body[..first.len_utf8()], false),
        _ => (body.split(|c| !is_word(c)).next().unwrap_or_default(), true),
    };
    let from = 2 + delimiter.len();
    let closing = format!("{delimiter}\"");
    let mut ends = rest[from..].match_indices(&closing).map(|(at, _)| from + at);
    ends.find(|&at| !heredoc || rest[..at].ends_with(is_line_end))
        .map_or(rest.len(), |at| at + delimiter.len())
}
