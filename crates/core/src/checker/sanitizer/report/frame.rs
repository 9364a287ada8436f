//! One line of a sanitizer's stack trace.

use crate::model::finding::{CodeAddress, Frame};

/// Reads ASan's `#0 0x4a in main a.d:3:7` and TSan's `#0 main a.d:3:7 (app+0x4a)`, either with parts missing.
pub(crate) fn parse(line: &str) -> Option<Frame> {
    let (number, rest) = line.trim().strip_prefix('#')?.split_once(' ')?;
    number.parse::<u32>().ok()?;
    let rest = rest.rsplit_once(" (BuildId: ").map_or(rest, |(before, _)| before).trim();
    let rest = match rest.strip_prefix("0x") {
        Some(pc) => pc.trim_start_matches(|c: char| c.is_ascii_hexdigit()).trim_start(),
        None => rest,
    };
    let (rest, address) = split_address(rest.strip_prefix("in ").unwrap_or(rest));
    let (symbol, source) = split_symbol(rest.trim());
    let (source, last) = split_number(source);
    let (file, first) = split_number(source);
    let known = |text: &&str| !text.is_empty() && *text != "<null>" && *text != "(<unknown module>)";
    Some(Frame {
        symbol: Some(symbol).filter(known).map(Into::into),
        file: Some(file).filter(known).map(Into::into),
        line: first.or(last),
        address,
        ..Frame::default()
    })
}

/// Splits off a final `(object+0x4a)`. The object's path may hold spaces and parentheses.
fn split_address(text: &str) -> (&str, Option<CodeAddress>) {
    let split = || {
        let (rest, offset) = text.strip_suffix(')')?.rsplit_once("+0x")?;
        let offset = u64::from_str_radix(offset, 16).ok()?;
        let (before, object) = match rest.strip_prefix('(') {
            Some(object) => ("", object),
            None => rest.split_at(rest.find(" (/").or_else(|| rest.rfind(" ("))?),
        };
        let object = object.strip_prefix(" (").unwrap_or(object);
        Some((before, (object != "<null>").then(|| CodeAddress { object: object.into(), offset })))
    };
    split().unwrap_or((text, None))
}

/// Splits `symbol source`. Both may hold spaces: a demangled C++ name ends at its last parenthesis.
fn split_symbol(text: &str) -> (&str, &str) {
    let first_word = text.find(' ').unwrap_or(text.len());
    let plain = !text[..first_word].contains(['(', ':']) && !text.starts_with("operator ");
    let end = if text.starts_with('(') && text.ends_with(')') {
        text.len()
    } else if plain {
        first_word
    } else {
        text.find(" /").or_else(|| text.rfind(' ').filter(|_| !text.ends_with(')'))).unwrap_or(text.len())
    };
    let source = text[end..].trim();
    (&text[..end], source)
}

fn split_number(text: &str) -> (&str, Option<u32>) {
    let split = text.rsplit_once(':').and_then(|(before, number)| Some((before, Some(number.parse().ok()?))));
    split.unwrap_or((text, None))
}
