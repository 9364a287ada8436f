//! Which tests of a suite have yet to pass, for `--rerun-failed`.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::cache::Key;
use crate::outcome::{Status, TestResult};
use crate::test::{Test, TestId};

/// By module: a hash of all its ids, and those of them that are owed a pass.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History(BTreeMap<String, (String, BTreeSet<TestId>)>);

impl History {
    /// Which of today's `tests` are owed a pass. An edit that moves a module's tests changes their ids,
    /// so then they all are; and if a module has gone, its tests may be anywhere.
    pub fn owed(&self, tests: &[&Test]) -> Vec<bool> {
        let layouts = layouts(tests);
        let lost_track = self.0.keys().any(|module| !layouts.contains_key(module.as_str()));
        let is_owed = |test: &&Test| {
            self.0.get(&test.module).is_some_and(|(layout, ids)| {
                *layout != layouts[test.module.as_str()] || ids.contains(&test.id)
            })
        };
        tests.iter().map(|test| lost_track || is_owed(test)).collect()
    }

    /// The history once `results` are in, for some or all of `tests`.
    pub fn after(&self, tests: &[&Test], results: &[TestResult]) -> Self {
        let statuses: HashMap<_, _> = results.iter().map(|result| (&result.test.id, result.status)).collect();
        let (layouts, mut next) = (layouts(tests), Self::default());
        for (test, was_owed) in tests.iter().zip(self.owed(tests)) {
            if statuses
                .get(&test.id)
                .map_or(was_owed, |status| !matches!(status, Status::Passed | Status::Skipped))
            {
                let new = || (layouts[test.module.as_str()].clone(), BTreeSet::new());
                next.0.entry(test.module.clone()).or_insert_with(new).1.insert(test.id.clone());
            }
        }
        next
    }
}

fn layouts<'a>(tests: &[&'a Test]) -> HashMap<&'a str, String> {
    let mut ids = HashMap::<&str, Vec<_>>::new();
    tests.iter().for_each(|test| ids.entry(&test.module).or_default().push(&test.id));
    ids.into_iter().map(|(module, ids)| (module, Key::of(ids).to_string())).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::checker::Checker;
    use crate::testing::test_called;

    #[test]
    fn a_failure_is_owed_until_it_passes_even_if_an_edit_moves_it() {
        let [a1, a2, moved, b] =
            [("a", 1), ("a", 2), ("a", 3), ("b", 1)].map(|(module, line)| test_called(module, line));
        let result =
            |test: &Test, status| [TestResult::new(Arc::new(test.clone()), Checker::None, status, None)];
        let all = [&a1, &a2, &b];
        let history = History::default()
            .after(&all, &result(&a2, Status::Failed))
            .after(&all, &result(&b, Status::Passed));
        assert_eq!(history.owed(&all), [false, true, false]);
        assert_eq!(history.owed(&[&a1, &moved, &b]), [true, true, false]);
        assert_eq!(history.owed(&[&b]), [true]);
        assert_eq!(history.after(&all, &result(&a2, Status::Passed)), History::default());
    }
}
