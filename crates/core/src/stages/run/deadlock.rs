//! Decides, from outside, that the threads of a test can never go on.
//!
//! The kernel says what each thread waits for, and a mutex names its owner. So this needs no hook, costs a test
//! nothing, and works under every checker.

use std::collections::BTreeSet;

use rustix::process::Pid;

use crate::base::platform::threads::{self, ThreadId, Threads, Wait};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Deadlock {
    /// Each of these waits for a lock that the next holds, or for the next to end. Other threads may be running.
    Cycle(Vec<ThreadId>),
    /// This one waits for a lock whose owner has ended.
    Abandoned(ThreadId),
    /// Every thread waits for another to wake it.
    AllAsleep,
}

/// Looks at one process again and again.
pub(super) struct Lookout {
    process: Pid,
    /// As they were at the last look.
    pub threads: Threads,
}

impl Lookout {
    pub(super) fn new(process: Pid) -> Self {
        Self { process, threads: Threads::new() }
    }

    /// The deadlock that has held since the last look.
    pub(super) fn look(&mut self) -> Option<Deadlock> {
        let now = threads::threads_of(self.process).unwrap_or_else(|cause| {
            tracing::debug!(pid = self.process.as_raw_pid(), "cannot look for a deadlock this time: {cause}");
            Threads::new()
        });
        let before = std::mem::replace(&mut self.threads, now);
        // A signal from a child could lead to a wakeup.
        between(&before, &self.threads)
            .filter(|found| *found != Deadlock::AllAsleep || !threads::has_live_offspring(self.process))
    }
}

/// Threads are read one after another, so only those that have not moved between two looks count.
fn between(before: &Threads, now: &Threads) -> Option<Deadlock> {
    let wait_of =
        |id: &ThreadId| now.get(id).filter(|&state| before.get(id) == Some(state)).map(|it| it.wait);
    let awaited = |id: &ThreadId| match wait_of(id)? {
        Wait::Lock { owner: other, .. } | Wait::Join(other) => Some(other),
        Wait::Passing | Wait::Wakeup => None,
    };
    let mut visited = BTreeSet::new();
    for &start in now.keys() {
        let path: Vec<_> =
            std::iter::successors(Some(start), awaited).take_while(|&id| visited.insert(id)).collect();
        let next = path.last().and_then(awaited);
        if let Some(first) = path.iter().position(|&id| Some(id) == next) {
            return Some(Deadlock::Cycle(path[first..].to_vec()));
        }
    }
    let is_asleep = |id| wait_of(id).is_some_and(|wait| wait != Wait::Passing);
    if now.is_empty() || now.len() != before.len() || !now.keys().all(is_asleep) {
        return None;
    }
    let abandoned = now.keys().find(|id| awaited(id).is_some_and(|owner| !now.contains_key(&owner)));
    Some(abandoned.map_or(Deadlock::AllAsleep, |&id| Deadlock::Abandoned(id)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::platform::threads::ThreadState;

    fn threads(waits: &[Wait]) -> Threads {
        (1..).zip(waits).map(|(id, &wait)| (id, ThreadState { wait, switches: 0 })).collect()
    }

    fn held_by(owner: ThreadId) -> Wait {
        Wait::Lock { address: 8 * owner as u64, owner }
    }

    #[test]
    fn a_cycle_needs_no_other_thread_to_be_asleep() {
        let all = threads(&[Wait::Join(2), held_by(3), held_by(2), Wait::Passing]);
        assert_eq!(between(&all, &all), Some(Deadlock::Cycle(vec![2, 3])));
    }

    #[test]
    fn one_thread_that_may_go_on_can_wake_the_rest() {
        let all = threads(&[Wait::Join(2), held_by(3), Wait::Wakeup, Wait::Passing]);
        assert_eq!(between(&all, &all), None);
        let all = threads(&[Wait::Join(2), held_by(3), Wait::Wakeup]);
        assert_eq!(between(&all, &all), Some(Deadlock::AllAsleep));
        let all = threads(&[held_by(9)]);
        assert_eq!(between(&all, &all), Some(Deadlock::Abandoned(1)));
    }

    #[test]
    fn a_thread_that_ran_or_ended_between_two_looks_clears_the_suspicion() {
        let before = threads(&[held_by(2), held_by(1)]);
        let mut now = before.clone();
        now.get_mut(&2).unwrap().switches += 1;
        assert_eq!(between(&before, &now), None);
        assert_eq!(between(&threads(&[Wait::Wakeup, Wait::Passing]), &threads(&[Wait::Wakeup])), None);
    }
}
