//! Which tests of a suite have passed, for `--rerun-failed`. Every other test is owed a run.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::base::cache::Key;
use crate::model::test::{Test, TestId};

/// By module: a hash of all its ids, and those of them that passed when they last ran.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct History(BTreeMap<String, (Key, BTreeSet<TestId>)>);

impl History {
    /// Which of today's `tests` are owed a pass. An edit that moves a module's tests changes their ids,
    /// so then they all are.
    pub(crate) fn owed(&self, tests: &[&Test]) -> Vec<bool> {
        let layouts = layouts(tests);
        let has_passed = |test: &Test| {
            let known = self.0.get(&test.module);
            known.is_some_and(|(layout, ids)| {
                *layout == layouts[test.module.as_str()] && ids.contains(&test.id)
            })
        };
        tests.iter().map(|test| !has_passed(test)).collect()
    }

    /// The history once some or all of `tests` have run. `ran` says of each of those whether it passed.
    pub(crate) fn after(&self, tests: &[&Test], ran: &[(&TestId, bool)]) -> Self {
        let (layouts, mut next) = (layouts(tests), Self::default());
        let ran: HashMap<_, _> = ran.iter().copied().collect();
        for (test, was_owed) in tests.iter().zip(self.owed(tests)) {
            if ran.get(&test.id).copied().unwrap_or(!was_owed) {
                let new = || (layouts[test.module.as_str()], BTreeSet::new());
                next.0.entry(test.module.clone()).or_insert_with(new).1.insert(test.id.clone());
            }
        }
        next
    }
}

fn layouts<'a>(tests: &[&'a Test]) -> HashMap<&'a str, Key> {
    let mut ids = HashMap::<&str, Vec<_>>::new();
    tests.iter().for_each(|test| ids.entry(&test.module).or_default().push(&test.id));
    ids.into_iter().map(|(module, ids)| (module, Key::of(ids))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::test_called;

    #[test]
    fn a_test_is_owed_until_it_passes_and_again_if_an_edit_moves_it() {
        let [a1, a2, moved, b] =
            [("a", 1), ("a", 2), ("a", 3), ("b", 1)].map(|(module, line)| test_called(module, line));
        let all = [&a1, &a2, &b];
        let history = History::default().after(&all, &[(&a2.id, false)]).after(&all, &[(&b.id, true)]);
        assert_eq!(history.owed(&all), [true, true, false]);
        let history = history.after(&all, &[(&a1.id, true)]);
        assert_eq!(history.owed(&all), [false, true, false]);
        assert_eq!(history.owed(&[&a1, &moved, &b]), [true, true, false]);
        assert_eq!(history.after(&all, &[(&b.id, false)]).owed(&all), [false, true, true]);
    }
}
