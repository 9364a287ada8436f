//! `--partition K/N`: shares of a suite that every machine works out alike.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use crate::model::test::Test;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Partition {
    /// From 0.
    own: usize,
    count: usize,
}

impl FromStr for Partition {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(own, count)| own.parse::<u16>().ok().zip(count.parse::<u16>().ok()));
        let valid = numbers.filter(|(own, count)| (1..=*count).contains(own));
        valid
            .map(|(own, count)| Self { own: usize::from(own) - 1, count: count.into() })
            .ok_or("write it as K/N, with K from 1 to N")
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.own + 1, self.count)
    }
}

/// Deals out one suite after another, keeping the shares even across them all.
pub(super) struct Dealer {
    own: usize,
    loads: Vec<usize>,
}

impl Dealer {
    pub(super) fn new(partition: Partition) -> Self {
        Self { own: partition.own, loads: vec![0; partition.count] }
    }

    /// Which of `tests` are ours. A module stays whole unless its tests are `isolated` anyway.
    /// The order of `tests`, which depends on the linker, plays no part.
    pub(super) fn deal(&mut self, tests: &[&Test], isolated: bool) -> Vec<bool> {
        let mut groups = BTreeMap::<&str, Vec<usize>>::new();
        for (index, test) in tests.iter().enumerate() {
            groups.entry(if isolated { &test.id.0 } else { &test.module }).or_default().push(index);
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        let mut ours = vec![false; tests.len()];
        for group in groups {
            let lightest = (0..self.loads.len()).min_by_key(|&share| self.loads[share]).unwrap_or_default();
            self.loads[lightest] += group.len();
            group.into_iter().for_each(|index| ours[index] = lightest == self.own);
        }
        ours
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::{seeded, test_called};

    #[test]
    fn a_share_must_exist() {
        assert_eq!("2/3".parse(), Ok(Partition { own: 1, count: 3 }));
        assert!(["0/3", "4/3", "1/0", "2", "a/b"].iter().all(|text| text.parse::<Partition>().is_err()));
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn partitions_cover_every_test_once_in_any_link_order(
            modules in prop::collection::vec("[a-f]", 0..40), count in 1..7usize, isolated: bool,
        ) {
            let tests: Vec<_> = modules.iter().zip(1..).map(|(module, line)| test_called(module, line)).collect();
            let mut seen = vec![];
            for own in 0..count {
                // Each machine has its own order.
                let mut order: Vec<_> = tests.iter().collect();
                fastrand::Rng::with_seed(own as u64).shuffle(&mut order);
                let ours = Dealer::new(Partition { own, count }).deal(&order, isolated);
                let share: Vec<_> = order.iter().zip(ours).filter(|(_, ours)| *ours).map(|(test, _)| test.line).collect();
                prop_assert!(!isolated || share.len() <= tests.len().div_ceil(count));
                seen.extend(share);
            }
            seen.sort();
            prop_assert_eq!(seen, tests.iter().map(|test| test.line).collect::<Vec<_>>());
        }
    }
}
