//! The stacks that our runtime adds to memcheck's errors. Valgrind has finished an error before the runtime learns of
//! it, so each stack comes later, as client messages that name the memory which it is about.

use std::ops::Range;

use quick_xml::escape::unescape;

use crate::checker::messages::{clause, number_after};
use crate::checker::sanitizer::parse_frame;
use crate::model::finding::{Finding, Role, Stack};

struct Note {
    memory: Range<u64>,
    stack: Stack,
}

/// Adds to each finding the first note in `report` about the address that it names.
pub(super) fn attach(report: &str, findings: &mut [Finding]) {
    let notes = notes(report);
    for finding in findings {
        let Some(address) = address_after(&finding.raw, "Address 0x") else { continue };
        let note = notes.iter().find(|note| note.memory.contains(&address));
        finding.stacks.extend(note.map(|note| note.stack.clone()));
    }
}

fn notes(report: &str) -> Vec<Note> {
    let mut notes: Vec<Note> = vec![];
    for message in report.split("<clientmsg>").skip(1) {
        let Some((_, rest)) = message.split_once("<text>") else { continue };
        let text = rest.split("</text>").next().unwrap_or_default().trim();
        let line = unescape(text).unwrap_or(text.into());
        if let Some((size, start)) = number_after(&line, "About ").zip(address_after(&line, " bytes at 0x")) {
            let stack = Stack { label: String::new(), role: Role::Context, frames: vec![] };
            notes.push(Note { memory: start..start.saturating_add(size), stack });
        } else if let Some(Note { stack, .. }) = notes.last_mut() {
            if stack.label.is_empty() {
                stack.label = clause(&line);
            }
            stack.frames.extend(parse_frame(&line));
        }
    }
    notes
}

fn address_after(text: &str, marker: &str) -> Option<u64> {
    let digits = text.split_once(marker)?.1.split(|c: char| !c.is_ascii_hexdigit()).next()?;
    u64::from_str_radix(digits, 16).ok()
}
