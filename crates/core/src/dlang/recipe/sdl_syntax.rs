//! Reads an SDL document, with the place of each tag. Whether it is a valid recipe is for dub to say.
//!
//! The `sdlang` crate reads each tag's name, values and attributes. Our lexer finds where the tags are, which the
//! crate does not say, and takes out what it cannot read: it runs a tag on into the next line, and knows no byte
//! order mark, no line continuation and only some of the literals.

use std::ops::Range;

use super::{DEEPEST, Flaw};

#[derive(Debug, Default)]
pub(super) struct Tag {
    pub name: String,
    /// Only the strings among its values and attributes, which are all that a recipe's settings hold.
    pub values: Vec<String>,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Tag>,
    /// From its name to its last value or closing brace.
    pub span: Range<usize>,
    /// The last line end or `;` among its children, before which more can go.
    pub append_at: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum SdlToken {
    Word,
    String,
    Open,
    Close,
    /// A line end or `;`.
    End,
    Blank,
    Comment,
    /// `\`, which joins lines until the next token.
    Continuation,
}

/// The document, as the children of a nameless tag.
pub(super) fn parse(text: &str) -> Result<Tag, Flaw> {
    let (mut parent, mut outer) = (Tag::default(), vec![]);
    let (mut at, mut joining) = (0, false);
    // The words and strings of the tag that is being read.
    let mut head = Head::default();
    while at < text.len() {
        let (token, length) = scan(&text[at..]).map_err(|cause| Flaw::new(at, cause))?;
        let (piece, end) = (&text[at..at + length], at + length);
        match token {
            SdlToken::Blank | SdlToken::Comment => {}
            SdlToken::Continuation => joining = true,
            SdlToken::End if joining && piece != ";" => {}
            SdlToken::End => {
                parent.children.extend(head.finish()?);
                (joining, parent.append_at) = (false, at);
            }
            SdlToken::Open => {
                let tag =
                    head.finish()?.ok_or_else(|| Flaw::new(at, "`{` must be on the line of its tag"))?;
                outer.push(std::mem::replace(&mut parent, Tag { append_at: end, ..tag }));
                joining = false;
                if outer.len() > DEEPEST {
                    return Err(Flaw::too_deep(at));
                }
            }
            SdlToken::Close => {
                parent.children.extend(head.finish()?);
                let enclosing = outer.pop().ok_or_else(|| Flaw::new(at, "this `}` closes nothing"))?;
                let tag = std::mem::replace(&mut parent, enclosing);
                parent.children.push(Tag { span: tag.span.start..end, ..tag });
                joining = false;
            }
            SdlToken::Word | SdlToken::String => {
                head.push(token, piece, at..end);
                joining = false;
            }
        }
        if end == text.len() && token != SdlToken::End {
            parent.append_at = end;
        }
        at = end;
    }
    parent.children.extend(head.finish()?);
    match outer.is_empty() {
        true if joining => Err(Flaw::new(at, "a `\\` continues the last line, and nothing follows")),
        true => Ok(parent),
        false => Err(Flaw::new(parent.span.start, "this tag's `{` is never closed")),
    }
}

/// What a tag has before its children.
#[derive(Default)]
struct Head<'a> {
    tokens: Vec<(SdlToken, &'a str)>,
    span: Range<usize>,
}

/// The crate takes the start of a name such as `only` for the value `on`, so each name gets this before it.
const NAME_PREFIX: char = '_';

impl<'a> Head<'a> {
    fn push(&mut self, token: SdlToken, piece: &'a str, span: Range<usize>) {
        self.span = if self.tokens.is_empty() { span } else { self.span.start..span.end };
        self.tokens.push((token, piece));
    }

    /// Has the crate read the tag, if there is one, and starts on the next.
    fn finish(&mut self) -> Result<Option<Tag>, Flaw> {
        let Self { tokens, span } = std::mem::take(self);
        if tokens.is_empty() {
            return Ok(None);
        }
        let document = sdlang::parse_text(&plain_line(&tokens));
        let Some(read) = document.ok().and_then(|mut document| document.tags.pop()) else {
            return Err(Flaw::new(span.start, "this tag is not valid SDL"));
        };
        let name = |name: &str| name.strip_prefix(NAME_PREFIX).unwrap_or(name).to_owned();
        let string = |value| if let sdlang::Value::String(text) = value { Some(text) } else { None };
        Ok(Some(Tag {
            name: name(&read.name),
            values: read.values.into_iter().filter_map(string).collect(),
            attributes: read
                .attrs
                .into_iter()
                .filter_map(|it| Some((name(&it.name), string(it.value)?)))
                .collect(),
            span,
            ..Tag::default()
        }))
    }
}

/// A tag on one line, in the part of SDL that the crate reads. A value that is no string becomes `null`.
fn plain_line(tokens: &[(SdlToken, &str)]) -> String {
    let mut line = String::new();
    for (index, &(token, piece)) in tokens.iter().enumerate() {
        let is_name = index == 0 || tokens.get(index + 1).is_some_and(|next| next.1 == "=");
        if piece != "=" && !line.ends_with('=') {
            line.push(' ');
        }
        match token {
            _ if is_name => {
                line.push(NAME_PREFIX);
                line.extend(piece.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }));
            }
            SdlToken::String if piece.starts_with('"') => line += &without_continuations(piece),
            _ if token == SdlToken::String || piece == "=" => line += piece,
            _ => line += "null",
        }
    }
    line
}

/// In a quoted string, a backslash at the end of a line joins it to the next, less that one's indentation.
fn without_continuations(string: &str) -> String {
    let mut lines =
        string.split(['\r', '\n']).map(str::trim_start).filter(|line| !line.is_empty()).peekable();
    let mut joined = String::new();
    while let Some(line) = lines.next() {
        joined +=
            if lines.peek().is_some() { line.trim_end().strip_suffix('\\').unwrap_or(line) } else { line };
    }
    joined
}

fn scan(rest: &str) -> Result<(SdlToken, usize), &'static str> {
    let is_line_end = |c| matches!(c, '\n' | '\r' | '\u{2028}' | '\u{2029}');
    let through =
        |from: usize, end: &str, cause| rest[from..].find(end).map(|at| from + at + end.len()).ok_or(cause);
    let first = rest.chars().next().unwrap_or_default();
    Ok(match rest.as_bytes() {
        [b'\r', b'\n', ..] => (SdlToken::End, 2),
        _ if is_line_end(first) || first == ';' => (SdlToken::End, first.len_utf8()),
        _ if first.is_whitespace() => (SdlToken::Blank, first.len_utf8()),
        [b'#', ..] | [b'/', b'/', ..] | [b'-', b'-', ..] => {
            (SdlToken::Comment, rest.find(is_line_end).unwrap_or(rest.len()))
        }
        [b'/', b'*', ..] => (SdlToken::Comment, through(2, "*/", "this comment is never closed")?),
        [b'\\', ..] => (SdlToken::Continuation, 1),
        [b'{', ..] => (SdlToken::Open, 1),
        [b'}', ..] => (SdlToken::Close, 1),
        [b'=', ..] => (SdlToken::Word, 1),
        [b'"', ..] => (SdlToken::String, quoted(rest).ok_or("this string does not end on its line")?),
        [b'`', ..] => (SdlToken::String, through(1, "`", "this string is never closed")?),
        [b'\'', ..] => (SdlToken::Word, quoted(rest).ok_or("this character is never closed")?),
        [b'[', ..] => (SdlToken::Word, through(1, "]", "this `[` is never closed")?),
        _ => {
            let ends_word = |c: char| c.is_whitespace() || ";#/\\{}=\"`'[".contains(c);
            let length =
                rest[first.len_utf8()..].find(ends_word).map_or(rest.len(), |at| at + first.len_utf8());
            (SdlToken::Word, length)
        }
    })
}

/// The length up to the quote that matches the first character. A backslash may continue the line.
fn quoted(rest: &str) -> Option<usize> {
    let (bytes, mut at) = (rest.as_bytes(), 1);
    loop {
        at += match &bytes[at..] {
            [] | [b'\r' | b'\n', ..] => return None,
            [quote, ..] if *quote == bytes[0] => return Some(at + 1),
            [b'\\', b'\\' | b'"' | b'\'', ..] => 2,
            [b'\\', after @ ..] => 1 + after.iter().take_while(|byte| byte.is_ascii_whitespace()).count(),
            _ => 1,
        };
    }
}
