//! `--bisect`: finds the earlier tests that a failure needs.

use crate::base::error::Result;
use crate::model::finding::user_frame;
use crate::model::outcome::{Status, TestResult};

/// The part of `earlier`, in order, after which a test `fails`, and of which it needs every one. `None` if the
/// failure does not come back reliably. Each test that is needed costs one binary search.
pub(super) fn needed<T: Copy>(
    mut earlier: &[T],
    mut fails: impl FnMut(&[T]) -> Result<bool>,
) -> Result<Option<Vec<T>>> {
    let mut needed = vec![];
    while !fails(&needed)? {
        if earlier.is_empty() || !fails(&[earlier, &needed].concat())? {
            return Ok(None);
        }
        // The last test of the shortest start that is enough is needed, and none after it is.
        let (mut too_few, mut enough) = (0, earlier.len());
        while enough - too_few > 1 {
            let middle = too_few.midpoint(enough);
            if fails(&[&earlier[..middle], &needed].concat())? {
                enough = middle;
            } else {
                too_few = middle;
            }
        }
        needed.insert(0, earlier[too_few]);
        earlier = &earlier[..too_few];
    }
    Ok(Some(needed))
}

/// With some tests left out, a test may well fail for another reason, such as the lack of their set-up.
pub(super) fn is_same_failure(first: &TestResult, again: &TestResult) -> bool {
    let place = |result: &TestResult| user_frame(&result.stack).map(|frame| (frame.file.clone(), frame.line));
    match first.findings.first() {
        Some(finding) => again.findings.iter().any(|other| other.identity() == finding.identity()),
        None => {
            first.status == again.status && (first.status == Status::TimedOut || place(first) == place(again))
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_failure_that_does_not_come_back_needs_no_answer() {
        assert_eq!(needed(&[1, 2, 3], |_| Ok(false)), Ok(None));
    }

    proptest! {
        #![proptest_config(crate::test_support::seeded(100))]

        #[test]
        fn exactly_the_culprits_are_found(culprits in prop::collection::btree_set(0..200, 0..4)) {
            let mut runs = 0;
            let found = needed(&Vec::from_iter(0..200), |tests| {
                runs += 1;
                Ok(tests.is_sorted() && culprits.iter().all(|culprit| tests.contains(culprit)))
            });
            prop_assert!(runs <= 1 + 10 * culprits.len());
            prop_assert_eq!(found, Ok(Some(Vec::from_iter(culprits))));
        }
    }
}
