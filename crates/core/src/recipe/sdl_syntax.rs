//! The outline of an SDL document, with the place of each tag. Whether it is a valid recipe is for dub to say.

use std::ops::Range;

use super::{DEEPEST, Flaw};

#[derive(Debug, Default)]
pub(super) struct Tag<'a> {
    pub name: &'a str,
    /// Its strings as they are written, less the quotes.
    pub values: Vec<&'a str>,
    pub attributes: Vec<(&'a str, &'a str)>,
    pub children: Vec<Tag<'a>>,
    /// From its name to its last value or closing brace.
    pub span: Range<usize>,
    /// The last line end or `;` among its children, before which more can go.
    pub append_at: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Token {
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
pub(super) fn parse(text: &str) -> Result<Tag<'_>, Flaw> {
    let (mut parent, mut outer) = (Tag::default(), vec![]);
    let (mut at, mut in_tag, mut joining, mut recent) = (0, false, false, ["", ""]);
    while at < text.len() {
        let (token, length) = scan(&text[at..]).map_err(|cause| Flaw::new(at, cause))?;
        let (piece, end) = (&text[at..at + length], at + length);
        match token {
            Token::Blank | Token::Comment => {}
            Token::Continuation => joining = true,
            Token::End if joining && piece != ";" => {}
            Token::End => (in_tag, joining, parent.append_at) = (false, false, at),
            Token::Open => {
                let tag = parent.children.pop().filter(|_| in_tag);
                let tag = tag.ok_or_else(|| Flaw::new(at, "`{` must be on the line of its tag"))?;
                outer.push(std::mem::replace(&mut parent, Tag { append_at: end, ..tag }));
                (in_tag, joining) = (false, false);
                if outer.len() > DEEPEST {
                    return Err(Flaw::too_deep(at));
                }
            }
            Token::Close => {
                let enclosing = outer.pop().ok_or_else(|| Flaw::new(at, "this `}` closes nothing"))?;
                let tag = std::mem::replace(&mut parent, enclosing);
                parent.children.push(Tag { span: tag.span.start..end, ..tag });
                (in_tag, joining) = (false, false);
            }
            Token::Word | Token::String => {
                if !in_tag {
                    parent.children.push(Tag { name: piece, span: at..end, ..Tag::default() });
                } else if let Some(tag) = parent.children.last_mut() {
                    tag.span.end = end;
                    match recent {
                        _ if token == Token::Word => {}
                        [name, "="] => tag.attributes.push((name, &piece[1..length - 1])),
                        _ => tag.values.push(&piece[1..length - 1]),
                    }
                }
                (in_tag, joining, recent) = (true, false, [recent[1], piece]);
            }
        }
        if end == text.len() && token != Token::End {
            parent.append_at = end;
        }
        at = end;
    }
    match outer.is_empty() {
        true if joining => Err(Flaw::new(at, "a `\\` continues the last line, and nothing follows")),
        true => Ok(parent),
        false => Err(Flaw::new(parent.span.start, "this tag's `{` is never closed")),
    }
}

fn scan(rest: &str) -> Result<(Token, usize), &'static str> {
    let is_line_end = |c| matches!(c, '\n' | '\r' | '\u{2028}' | '\u{2029}');
    let through =
        |from: usize, end: &str, cause| rest[from..].find(end).map(|at| from + at + end.len()).ok_or(cause);
    let first = rest.chars().next().unwrap_or_default();
    Ok(match rest.as_bytes() {
        [b'\r', b'\n', ..] => (Token::End, 2),
        _ if is_line_end(first) || first == ';' => (Token::End, first.len_utf8()),
        _ if first.is_whitespace() => (Token::Blank, first.len_utf8()),
        [b'#', ..] | [b'/', b'/', ..] | [b'-', b'-', ..] => {
            (Token::Comment, rest.find(is_line_end).unwrap_or(rest.len()))
        }
        [b'/', b'*', ..] => (Token::Comment, through(2, "*/", "this comment is never closed")?),
        [b'\\', ..] => (Token::Continuation, 1),
        [b'{', ..] => (Token::Open, 1),
        [b'}', ..] => (Token::Close, 1),
        [b'=', ..] => (Token::Word, 1),
        [b'"', ..] => (Token::String, quoted(rest).ok_or("this string does not end on its line")?),
        [b'`', ..] => (Token::String, through(1, "`", "this string is never closed")?),
        [b'\'', ..] => (Token::Word, quoted(rest).ok_or("this character is never closed")?),
        [b'[', ..] => (Token::Word, through(1, "]", "this `[` is never closed")?),
        _ => {
            let ends_word = |c: char| c.is_whitespace() || ";#/\\{}=\"`'[".contains(c);
            let length =
                rest[first.len_utf8()..].find(ends_word).map_or(rest.len(), |at| at + first.len_utf8());
            (Token::Word, length)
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
