//! The notes on what tests have left, under `--leftovers note`.

use std::collections::HashSet;

use super::finding::title;
use crate::base::text::counted;
use crate::model::finding::{Finding, user_frame};
use crate::model::outcome::Outcome;

/// More than this would not be read.
const MOST_PLACES: usize = 5;

/// One note for each place, whichever tests and checkers came by it, and then one on what to do.
pub(crate) fn notes(outcome: &Outcome) -> Vec<String> {
    let all = outcome.tests.iter().flat_map(|result| result.leftovers.iter().map(move |left| (result, left)));
    let mut known = HashSet::new();
    let mut notes: Vec<_> = all
        .filter(|(_, left)| known.insert(left.identity()))
        .map(|(result, left)| format!("{}: {}{}", title(&result.test), left.message, origin(left)))
        .collect();
    if notes.is_empty() {
        return notes;
    }
    let more = match notes.split_off(notes.len().min(MOST_PLACES)).len() {
        0 => String::new(),
        count => format!("tests leave something at {}; ", counted(count, "more place")),
    };
    notes.push(format!(
        "{more}--leftovers deny fails such tests and shows the stacks, and `ignore` says nothing"
    ));
    notes
}

/// ", from shop.connect at source/shop.d:3".
fn origin(left: &Finding) -> String {
    let function = left.stacks.first().and_then(|stack| user_frame(&stack.frames)?.function.as_ref());
    let function = function.filter(|name| !name.contains(".unittest@")).map(|name| format!("{name} at "));
    let place = left.file.as_ref().zip(left.line);
    place.map_or(String::new(), |(file, line)| {
        format!(", from {}{}:{line}", function.unwrap_or_default(), file.display())
    })
}
