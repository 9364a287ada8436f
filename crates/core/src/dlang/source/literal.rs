//! The text that a string literal stands for.

use super::lexer::{TokenKind, Tokens, is_word};

/// The value of the literal at `index`, if one is there and we can read it.
pub(super) fn value(tokens: &Tokens, index: usize) -> Option<String> {
    let raw = if tokens.at(index) == "q{" {
        tokens.inside(index)?
    } else if tokens.is(index, TokenKind::String) {
        let literal = tokens.at(index).trim_end_matches(['c', 'w', 'd']);
        let (prefix, quoted) = literal.split_at(literal.find(['"', '`'])?);
        let body = quoted.get(1..quoted.len() - 1)?;
        match prefix {
            "" if quoted.starts_with('"') => return unescape(&body.replace("\r\n", "\n")),
            "q" => undelimit(body)?,
            _ => body,
        }
    } else {
        return None;
    };
    Some(raw.replace("\r\n", "\n"))
}

fn undelimit(body: &str) -> Option<&str> {
    if body.starts_with(is_word) {
        let (delimiter, text) = body.split_once('\n')?;
        return text.strip_suffix(delimiter.trim_end());
    }
    let mut inner = body.chars();
    inner.next().and(inner.next_back()).map(|_| inner.as_str())
}

fn unescape(body: &str) -> Option<String> {
    let mut bytes = vec![];
    let mut rest = body;
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let letter = escape.chars().next()?;
        let length = match letter {
            'x' => 3,
            'u' => 5,
            'U' => 9,
            '0'..='7' => escape.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count(),
            _ => 1,
        };
        let code = escape.get(..length)?;
        match letter {
            'x' => bytes.push(u8::from_str_radix(&code[1..], 16).ok()?),
            '0'..='7' => bytes.push(u8::from_str_radix(code, 8).ok()?),
            'u' | 'U' => {
                bytes.extend(char::from_u32(u32::from_str_radix(&code[1..], 16).ok()?)?.to_string().bytes());
            }
            // A named entity such as `\&amp;` stays as it is written.
            '&' => bytes.extend(b"\\&"),
            _ => bytes.push("abtnvfr".find(letter).map_or(letter as u8, |index| 7 + index as u8)),
        }
        rest = &escape[length..];
    }
    bytes.extend(rest.bytes());
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
