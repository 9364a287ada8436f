//! What both report parsers share, so that one defect reads the same under every checker.

use crate::base::text::counted;
use crate::model::finding::{Finding, Role};

/// The number that follows `marker` in `text`. Valgrind groups digits with commas.
pub(super) fn number_after(text: &str, marker: &str) -> Option<u64> {
    let rest = text.split_once(marker)?.1;
    let digits = rest.chars().take_while(|c| c.is_ascii_digit() || *c == ',').filter(char::is_ascii_digit);
    digits.collect::<String>().parse().ok()
}

/// A tool's sentence as a lower-case clause, without the addresses that differ from run to run.
pub(super) fn clause(sentence: &str) -> String {
    let mut words: Vec<&str> = vec![];
    for word in sentence.split_whitespace() {
        if !word.contains("0x") && !word.starts_with("(pid=") {
            words.push(word);
            continue;
        }
        while words.last().is_some_and(|last| ["at", "on", "of", "address", "unknown", "=="].contains(last)) {
            words.pop();
        }
    }
    let text = words.join(" ");
    let text = text.trim_end_matches([':', '.', ',']);
    match text.as_bytes() {
        [first, second, ..] if first.is_ascii_uppercase() && !second.is_ascii_uppercase() => {
            text[..1].to_lowercase() + &text[1..]
        }
        _ => text.to_owned(),
    }
}

/// "read of 4 bytes".
pub(super) fn access(verb: &str, size: Option<u64>) -> String {
    size.map_or_else(|| verb.to_owned(), |size| format!("{verb} of {}", counted(size, "byte")))
}

pub(super) fn race(access: &str, earlier: Option<&str>) -> String {
    format!("{access} races with an earlier {}", earlier.unwrap_or("access"))
}

/// Where an address lies, given the tool's "N bytes inside|before|after ..." and the block's size.
pub(super) fn position(relation: &str, size: u64, freed: bool) -> Option<String> {
    let (distance, side) = relation.split_once(" bytes ")?;
    let distance = number_after(distance, "")?;
    let block = format!("a {}block of {}", if freed { "freed " } else { "" }, counted(size, "byte"));
    let starts = |sides: [&str; 2]| sides.iter().any(|word| side.starts_with(word));
    Some(if starts(["before", "to the left"]) {
        format!("{} before {block}", counted(distance, "byte"))
    } else if !starts(["after", "to the right"]) {
        format!("at offset {distance} of {block}")
    } else if distance == 0 {
        format!("just past the end of {block}")
    } else {
        format!("{} past the end of {block}", counted(distance, "byte"))
    })
}

pub(super) fn leaked(bytes: u64, blocks: u64) -> String {
    format!("{} leaked in {}", counted(bytes, "byte"), counted(blocks, "block"))
}

/// The findings of one leak check. A block that a direct leak leads to is no defect of its own. No tool says which
/// direct leak holds it, so the first gets it. memcheck calls one block of each cycle direct; LSan does not,
/// so its cycles must be kept out of `indirect`.
pub(super) fn fold_leaks(mut direct: Vec<Finding>, indirect: Vec<Finding>) -> Vec<Finding> {
    let Some(first) = direct.first_mut() else { return indirect };
    for leak in indirect {
        first.raw.push_str(&leak.raw);
        first.stacks.extend(leak.stacks.into_iter().map(|mut stack| {
            stack.label = format!("{} through another leak, allocated here", leak.message);
            stack.role = Role::Context;
            stack
        }));
    }
    direct
}

pub(super) const LOCK_ORDER: &str = "locks are taken in an order that can deadlock";
pub(super) const LOCK_ORDER_HELP: &str = "take these locks in the same order everywhere";
pub(super) const RACE_HELP: &str = "guard both accesses with one lock, or make both atomic";
