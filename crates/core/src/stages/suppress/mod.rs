//! Our suppressions: one format for every checker, matched against findings once they have D names.

mod accept;
mod entry;
mod signature;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Mutex;

pub(crate) use accept::append;
pub(crate) use entry::Suppression;

use crate::base::sync::lock;
use crate::model::checker::Checker;
use crate::model::finding::{Category, Finding};
use crate::model::outcome::SuppressionUse;
use signature::{Lines, Place, Signature};

/// The key of the entries in `dub-sanitize.toml`.
pub(crate) const KEY: &str = "suppress";

/// Whether a suppression file is in our format, as against a tool's own.
pub(crate) fn is_ours(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending == "toml")
}

/// A run's entries, and what they have matched so far.
pub(crate) struct Suppressor {
    state: Mutex<Matches>,
    /// How many entries come from files. Those after them are being accepted.
    given: usize,
    accept: bool,
}

struct Matches {
    entries: Vec<MatchCount>,
    lines: Lines,
}

struct MatchCount {
    entry: Suppression,
    matches: usize,
    /// Checkers may differ on the lines of one defect, so each has its own count.
    places: BTreeMap<Checker, BTreeSet<Place>>,
    /// The most that a matched finding had.
    repeats: Option<u64>,
}

impl Suppressor {
    /// With `accept`, a finding that no entry matches gets one. Source paths count from `root`.
    pub(crate) fn new(entries: Vec<Suppression>, root: &Path, accept: bool) -> Self {
        let given = entries.len();
        let entries = entries.into_iter().map(MatchCount::new).collect();
        Self { state: Mutex::new(Matches { entries, lines: Lines::new(root.to_owned()) }), given, accept }
    }

    /// Whether `finding` is to be passed over. Each call counts as a match. A finding that stands only because it
    /// has more repeats than were accepted gets help that says so.
    pub(crate) fn hides(&self, checker: Checker, finding: &mut Finding) -> bool {
        let Matches { entries, lines } = &mut *lock(&self.state);
        if entries.is_empty() && !self.accept {
            return false;
        }
        let signature = Signature::of(checker, finding, lines);
        let place = signature.place();
        let is_new = |at: usize| at >= self.given;
        let matching: Vec<_> = (0..entries.len())
            .filter(|&at| entries[at].entry.matches(checker, &signature))
            .filter(|&at| is_new(at) || entries[at].has_room(checker, &place))
            .collect();
        let found = matching.iter().copied().find(|&at| is_new(at) || entries[at].allows_repeats(&signature));
        if let (None, Some(&at)) = (found, matching.first()) {
            finding.help = Some(format!(
                "{} accepts this error, but the test now has more with the same four innermost calls, and \
                 Valgrind shows only the first; look for a new defect in this test, or accept again",
                entries[at].entry.place
            ));
        }
        let index = found.or_else(|| {
            entries
                .push(MatchCount::new(Suppression::accepting(finding, &signature).filter(|_| self.accept)?));
            Some(entries.len() - 1)
        });
        let Some(index) = index else { return false };
        let tally = &mut entries[index];
        tally.matches += 1;
        tally.repeats = tally.repeats.max(signature.repeats);
        tally.places.entry(checker).or_default().insert(place);
        true
    }

    /// Under `--accept`, a count that grows whenever a finding is new, or is in a new place.
    pub(crate) fn acceptances(&self) -> Option<usize> {
        let places = |tally: &MatchCount| tally.places.values().map(BTreeSet::len).sum::<usize>();
        self.accept.then(|| lock(&self.state).entries[self.given..].iter().map(places).sum())
    }

    /// The entries that `--accept` is to write, in an order that does not depend on timing.
    pub(crate) fn accepted(&self) -> Vec<Suppression> {
        let state = lock(&self.state);
        let finish = |tally: &MatchCount| Suppression {
            places: tally.places.values().map(BTreeSet::len).max(),
            repeats: tally.repeats,
            ..tally.entry.clone()
        };
        let mut entries: Vec<_> = state.entries[self.given..].iter().map(finish).collect();
        entries.sort_by(|a, b| a.identity().cmp(&b.identity()));
        entries
    }

    /// Each given entry that matched, with its count, and with zero each that should have.
    /// `searched` holds what each checker looked for in all of the tests.
    pub(crate) fn uses(&self, searched: &[(Checker, Category)]) -> Vec<SuppressionUse> {
        let state = lock(&self.state);
        let was_sought =
            |entry: &Suppression| searched.iter().any(|&(checker, category)| entry.is_for(checker, category));
        let told =
            state.entries[..self.given].iter().filter(|tally| tally.matches > 0 || was_sought(&tally.entry));
        let tell = |MatchCount { entry, matches, .. }: &MatchCount| SuppressionUse {
            entry: entry.place.clone(),
            reason: entry.reason.clone(),
            matches: *matches,
        };
        told.map(tell).collect()
    }
}

impl MatchCount {
    fn new(entry: Suppression) -> Self {
        Self { entry, matches: 0, places: BTreeMap::new(), repeats: None }
    }

    fn allows_repeats(&self, signature: &Signature) -> bool {
        signature.repeats.zip(self.entry.repeats).is_none_or(|(seen, most)| seen <= most)
    }

    fn has_room(&self, checker: Checker, place: &Place) -> bool {
        let taken = self.places.get(&checker);
        taken.zip(self.entry.places).is_none_or(|(taken, most)| taken.len() < most || taken.contains(place))
    }
}
