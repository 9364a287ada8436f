//! Where the threads and fibers of a hung test are, and how that is told.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::deadlock::Deadlock;
use crate::base::platform::threads::{ThreadId, Threads, Wait};
use crate::base::text::counted;
use crate::model::finding::{Category, Finding, Frame, Role, Stack, user_frame};
use crate::stages::protocol::Strand;

#[derive(Clone, Debug, Default)]
pub(super) struct Whereabouts {
    pub main: ThreadId,
    /// Empty where the system does not say.
    pub threads: Threads,
    pub stacks: BTreeMap<Strand, Vec<Frame>>,
    /// The threads that were asked, and have not answered in full.
    pub silent: BTreeSet<ThreadId>,
    /// Whether a timer is to send the process a signal.
    pub has_timer: bool,
    pub deadlock: Option<Deadlock>,
}

/// Threads, or fibers, that do the same thing in the same place.
struct Party {
    members: Vec<Strand>,
    doing: String,
    frames: Vec<Frame>,
    is_culprit: bool,
}

impl Whereabouts {
    /// One stack for each party, those of a deadlock first, and then those in the user's code.
    pub(super) fn grouped(&self, mut symbolize: impl FnMut(&[Frame]) -> Vec<Frame>) -> Vec<Stack> {
        let mut parties: Vec<Party> = vec![];
        let mut known = HashMap::new();
        let locks = self.locks();
        for (&strand, frames) in &self.stacks {
            let (doing, is_culprit) = (self.doing(strand, &locks), self.is_culprit(strand));
            let is_main = strand == Strand::Thread(self.main);
            let place = *known.entry((frames, doing.clone(), is_main)).or_insert_with(|| {
                parties.push(Party { members: vec![], doing, frames: symbolize(frames), is_culprit });
                parties.len() - 1
            });
            parties[place].members.push(strand);
        }
        let is_users = |party: &Party| user_frame(&party.frames).is_some();
        // A fiber that has ended, or has yet to start, is all druntime's.
        parties.retain(|party| is_users(party) || matches!(party.members[0], Strand::Thread(_)));
        parties.sort_by_key(|party| (!party.is_culprit, !is_users(party)));
        parties.into_iter().map(|party| self.stack_of(party)).collect()
    }

    /// Completes "deadlock: ...".
    pub(super) fn deadlock_in_words(&self) -> Option<String> {
        Some(match self.deadlock.as_ref()? {
            Deadlock::Cycle(cycle) if cycle.len() == 1 => "a thread waits for itself".into(),
            Deadlock::Cycle(cycle) => format!("{} wait for each other", counted(cycle.len(), "thread")),
            Deadlock::Abandoned(_) => "a thread waits for a lock whose holder has ended".into(),
            Deadlock::AllAsleep => "every thread waits, and nothing is left to wake one".into(),
        })
    }

    /// The deadlock, if there is one, with `stacks` from [`Self::grouped`].
    pub(super) fn finding(&self, stacks: Vec<Stack>) -> Option<Finding> {
        let help = match self.deadlock.as_ref()? {
            Deadlock::Cycle(_) => "take locks in the same order everywhere, and hold none across a join",
            Deadlock::Abandoned(_) => "unlock with `scope (exit)`, or use `synchronized`",
            Deadlock::AllAsleep => {
                "a notification that comes before its wait is lost, so wait in a loop that tests the state; also look \
                 for a thread that threw before it could notify"
            }
        };
        let finding = Finding::new(Category::Threading, "deadlock", self.deadlock_in_words()?);
        Some(Finding { stacks, help: Some(help.into()), ..finding }.placed_and_written_out())
    }

    fn stack_of(&self, Party { members, doing, frames, is_culprit }: Party) -> Stack {
        let who = match (members[0], members.len()) {
            (Strand::Thread(id), 1) => self.name(id),
            (Strand::Thread(_), count) => counted(count, "thread"),
            (Strand::Fiber(_), 1) => "a fiber".into(),
            (Strand::Fiber(_), count) => counted(count, "fiber"),
        };
        let is_marked = match self.deadlock {
            Some(Deadlock::Cycle(_) | Deadlock::Abandoned(_)) => is_culprit,
            Some(Deadlock::AllAsleep) => {
                user_frame(&frames).is_some() && matches!(members[0], Strand::Thread(_))
            }
            None => true,
        };
        Stack { label: who + &doing, role: if is_marked { Role::Access } else { Role::Context }, frames }
    }

    fn is_culprit(&self, strand: Strand) -> bool {
        match (&self.deadlock, strand) {
            (Some(Deadlock::Cycle(cycle)), Strand::Thread(id)) => cycle.contains(&id),
            (Some(Deadlock::Abandoned(waiter)), Strand::Thread(id)) => *waiter == id,
            _ => false,
        }
    }

    /// The address and owner of each lock that is waited for. Its place here gives a lock its number.
    fn locks(&self) -> Vec<(u64, ThreadId)> {
        let mut locks = vec![];
        for state in self.threads.values() {
            if let Wait::Lock { address, owner } = state.wait
                && !locks.contains(&(address, owner))
            {
                locks.push((address, owner));
            }
        }
        locks
    }

    /// What follows the name in a label.
    fn doing(&self, strand: Strand, locks: &[(u64, ThreadId)]) -> String {
        let Strand::Thread(id) = strand else { return ", suspended".into() };
        let numbered = || locks.iter().zip(1..);
        let held = numbered().filter(|((_, owner), _)| *owner == id);
        let mut parts: Vec<_> = held.map(|(_, number)| format!("holding lock {number}")).collect();
        parts.extend(match self.threads.get(&id).map(|state| state.wait) {
            Some(Wait::Lock { address, owner }) => numbered()
                .find(|(lock, _)| **lock == (address, owner))
                .map(|(_, number)| format!("waiting for lock {number}, held by {}", self.name(owner))),
            Some(Wait::Join(other)) => Some(format!("waiting for {} to end", self.name(other))),
            Some(Wait::Wakeup) => Some("waiting to be woken".into()),
            Some(Wait::Passing) | None => None,
        });
        parts.extend(self.silent.contains(&id).then(|| "which did not say where".into()));
        parts.iter().flat_map(|part| [", ", part]).collect()
    }

    fn name(&self, id: ThreadId) -> String {
        let mut others = self.stacks.keys().filter(|&&strand| strand != Strand::Thread(self.main));
        match others.position(|&strand| strand == Strand::Thread(id)) {
            _ if id == self.main => "the main thread".into(),
            Some(index) => format!("thread {}", index + 1),
            None => "a thread that has ended".into(),
        }
    }
}
