//! Decides when to give up on a test, and first asks each of its threads where it is.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::deadlock::{Deadlock, Lookout};
use super::observation::Ending;
use super::whereabouts::Whereabouts;
use crate::base::platform::threads::{self, ThreadId};
use crate::base::process::Group;
use crate::model::finding::Frame;
use crate::stages::protocol::Strand;

/// How often it looks at a test. One that is over sooner is never looked at.
const PERIOD: Duration = Duration::from_millis(150);

/// How long the threads get to say where they are.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Watchdog<'a> {
    group: &'a Group<'a>,
    started: Instant,
    limit: Option<Duration>,
    /// Whether the program may wait for a signal from its user.
    has_terminal: bool,
    lookout: Lookout,
    suspicion: Suspicion,
    /// The answers to the last question, and when it was put.
    inquiry: Option<(Whereabouts, Instant)>,
    /// Why the test is being given up.
    verdict: Option<Ending>,
    next_look: Instant,
}

/// The steps by which a deadlock comes to stand, one for each look.
#[derive(Default)]
enum Suspicion {
    #[default]
    None,
    Seen(Deadlock),
    Asked(Deadlock),
    Answered(Deadlock),
}

impl<'a> Watchdog<'a> {
    pub(super) fn new(group: &'a Group<'a>, limit: Option<Duration>, has_terminal: bool) -> Self {
        let (started, lookout) = (Instant::now(), Lookout::new(group.pid()));
        let next_look = started + limit.map_or(PERIOD, |limit| limit.min(PERIOD));
        Self {
            group,
            started,
            limit,
            has_terminal,
            lookout,
            suspicion: Suspicion::None,
            inquiry: None,
            verdict: None,
            next_look,
        }
    }

    pub(super) fn next_look(&self) -> Instant {
        self.next_look
    }

    /// Call at `next_look`. `can_answer` says whether our runtime is in the process.
    pub(super) fn look(&mut self, can_answer: bool) {
        let left = self.limit.map(|limit| limit.saturating_sub(self.started.elapsed()));
        self.next_look =
            Instant::now() + left.filter(|left| !left.is_zero()).map_or(PERIOD, |left| left.min(PERIOD));
        if self.verdict.is_some() {
            return;
        }
        let timed_out = self.limit.filter(|_| left == Some(Duration::ZERO)).map(Ending::TimedOut);
        self.verdict = self.group.is_stopping().then_some(Ending::Interrupted).or(timed_out);
        if self.verdict.is_some() {
            self.lookout.look();
            self.ask(can_answer);
        } else if can_answer && !self.has_terminal && !self.awaits_answers() {
            self.look_for_deadlock();
        }
    }

    pub(super) fn hear_frame(&mut self, strand: Strand, frame: Frame) {
        if let Some((answers, _)) = &mut self.inquiry {
            answers.stacks.entry(strand).or_default().push(frame);
        }
    }

    pub(super) fn hear_timer(&mut self) {
        self.inquiry.iter_mut().for_each(|(answers, _)| answers.has_timer = true);
    }

    pub(super) fn hear_located(&mut self, thread: ThreadId) {
        self.inquiry.iter_mut().for_each(|(answers, _)| _ = answers.silent.remove(&thread));
    }

    pub(super) fn has_given_up(&self) -> bool {
        self.verdict.is_some() && !self.awaits_answers()
    }

    /// Why it gave up, if it did, and what it learnt.
    pub(super) fn conclusion(self) -> Option<(Ending, Whereabouts)> {
        self.verdict.zip(self.inquiry.map(|(answers, _)| answers))
    }

    fn awaits_answers(&self) -> bool {
        self.inquiry
            .as_ref()
            .is_some_and(|(answers, asked)| !answers.silent.is_empty() && asked.elapsed() < GRACE)
    }

    /// Only the process knows of its timers, so a deadlock stands if it is still there after the process was asked.
    fn look_for_deadlock(&mut self) {
        let found = self.lookout.look();
        self.suspicion = match (std::mem::take(&mut self.suspicion), found) {
            // Answering has made the threads move, so this look only starts the comparison afresh.
            (Suspicion::Asked(deadlock), _) => Suspicion::Answered(deadlock),
            (Suspicion::Seen(earlier), Some(found)) if earlier == found => {
                self.ask(true);
                Suspicion::Asked(found)
            }
            (Suspicion::Answered(earlier), Some(found)) if earlier == found => {
                self.confirm(found);
                Suspicion::None
            }
            (_, found) => found.map_or(Suspicion::None, Suspicion::Seen),
        };
    }

    fn confirm(&mut self, deadlock: Deadlock) {
        let Some((answers, _)) = &mut self.inquiry else { return };
        let may_be_woken = answers.has_timer || answers.silent.contains(&answers.main);
        if deadlock == Deadlock::AllAsleep && may_be_woken {
            tracing::debug!(pid = answers.main, "every thread waits, but a timer may be running");
        } else {
            (answers.deadlock, self.verdict) = (Some(deadlock), Some(Ending::Deadlocked));
        }
    }

    fn ask(&mut self, can_answer: bool) {
        let (process, states) = (self.group.pid(), self.lookout.threads.clone());
        let main = process.as_raw_pid();
        let ids = match states.is_empty() {
            _ if !can_answer => vec![],
            true => threads::thread_ids(process).unwrap_or(vec![main]),
            false => states.keys().copied().collect(),
        };
        let mut answers = Whereabouts { main, threads: states, ..Whereabouts::default() };
        for id in ids.into_iter().filter(|&id| threads::signal_thread(process, id, Signal::SYS)) {
            answers.silent.insert(id);
            answers.stacks.insert(Strand::Thread(id), vec![]);
        }
        self.inquiry = Some((answers, Instant::now()));
    }
}
