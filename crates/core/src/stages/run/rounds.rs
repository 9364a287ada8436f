//! `--repeat` and `--shuffle`: the order of a round, and one verdict from all of a test's rounds.

use crate::base::cache::Key;
use crate::model::outcome::{FailureRate, Status, TestResult};
use crate::model::test::TestId;

/// Puts `items` in the order of `seed`. Any two come in the same order whichever others are there, so a rerun of
/// a few tests keeps theirs.
pub(crate) fn shuffle<T>(items: &mut [T], seed: u64, id: impl Fn(&T) -> &TestId) {
    items.sort_by_cached_key(|item| Key::of((seed, id(item))));
}

/// What one test has done so far.
#[derive(Default)]
pub(crate) struct Rounds {
    /// The first failure, or else the latest result.
    result: Option<TestResult>,
    rate: FailureRate,
    is_over: bool,
}

impl Rounds {
    pub(crate) fn add(&mut self, result: TestResult) {
        let has_failed = result.status.is_failure();
        // Another timeout would keep the user waiting as long again.
        self.is_over = matches!(result.status, Status::Skipped | Status::NotRun | Status::TimedOut);
        self.rate.rounds += u32::from(has_failed || result.status == Status::Passed);
        self.rate.failures += u32::from(has_failed);
        match self.failure() {
            Some(first) => {
                first.findings.extend(result.findings);
                crate::model::finding::merge_duplicates(&mut first.findings);
            }
            None => (self.rate.first_failing_round, self.result) = (self.rate.rounds, Some(result)),
        }
    }

    /// Whether further rounds are to leave the test out.
    pub(crate) fn is_over(&self) -> bool {
        self.is_over
    }

    /// The first failure, with the findings of all rounds.
    pub(crate) fn failure(&mut self) -> Option<&mut TestResult> {
        self.result.as_mut().filter(|result| result.status.is_failure())
    }

    /// `None` if the test has only passed, and has not had all its `planned` rounds.
    pub(crate) fn verdict(&self, planned: u32) -> Option<TestResult> {
        let rate @ FailureRate { rounds, failures, first_failing_round } = self.rate;
        let mut result = self.result.clone().filter(|it| it.status != Status::Passed || rounds == planned)?;
        if planned > 1 && failures > 0 {
            let share = u64::from(failures) * 100 / u64::from(rounds);
            result.explain(&format!(
                "failed in {failures} of {rounds} rounds ({share}%), first in round {first_failing_round}"
            ));
            result.rate = Some(rate);
        }
        Some(result)
    }
}
