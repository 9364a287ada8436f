//! What a test process did between one order and its answer.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use super::leftovers::Leftover;
use super::whereabouts::Whereabouts;
use crate::model::finding::{Finding, Frame};
use crate::stages::protocol::Thrown;

#[derive(Clone, Debug, Default)]
pub(crate) struct Observation {
    pub ending: Ending,
    /// The throwable that left the test, then those chained to it.
    pub thrown: Vec<Thrown>,
    /// Where it threw, crashed or hung.
    pub frames: Vec<Frame>,
    /// Every thread and fiber, if we gave up on it.
    pub(super) whereabouts: Whereabouts,
    pub findings: Vec<Finding>,
    pub(super) leftovers: Vec<Leftover>,
    /// The checker's own failure, in its words.
    pub breakdown: Option<String>,
    pub output: String,
    pub duration: Duration,
    /// Whether it computed with `real`. Only a run that asks is told.
    pub used_real: bool,
    /// Whether a second thread ran. Only a race checker is told.
    pub used_threads: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Ending {
    /// It answered, and can take another order.
    Returned,
    /// The checker ended the process at a finding.
    Halted,
    Exited(u8),
    Signalled(i32),
    TimedOut(Duration),
    Deadlocked,
    /// We were asked to stop, and killed it.
    Interrupted,
    /// It ended in a way that no one could tell us.
    #[default]
    Vanished,
}

impl Observation {
    /// Settles how a process ended, given what it said itself and its wait `status`.
    pub(crate) fn settle(&mut self, status: Option<ExitStatus>) {
        let (code, signal) = status.map_or((None, None), |status| (status.code(), status.signal()));
        self.ending = match (self.ending, code, signal) {
            (Ending::Exited(_) | Ending::Vanished, _, Some(signal)) => Ending::Signalled(signal),
            (Ending::Vanished, Some(66), _) if !self.findings.is_empty() => Ending::Halted,
            (Ending::Vanished, Some(code), _) => Ending::Exited(code as u8),
            (known, ..) => known,
        };
    }

    /// Whether a throwable left the test, and nothing else went wrong.
    pub(crate) fn only_threw(&self) -> bool {
        self.ending == Ending::Returned && !self.thrown.is_empty() && self.findings.is_empty()
    }

    /// Completes "the test ...", for any ending but a return.
    pub(crate) fn ending_in_words(&self) -> Option<String> {
        Some(match self.ending {
            Ending::Returned => return None,
            Ending::Halted => "was stopped at a finding".into(),
            Ending::Exited(status) => format!("left the process with status {status}"),
            Ending::Signalled(signal) => {
                let name = signal_hook::low_level::signal_name(signal)
                    .map_or(format!("signal {signal}"), Into::into);
                let overflowed = signal == libc::SIGSEGV && self.is_deep_in_recursion();
                format!("was killed by {name}{}", if overflowed { ", probably a stack overflow" } else { "" })
            }
            Ending::TimedOut(limit) => {
                format!("was still running after {}", humantime::format_duration(limit))
            }
            Ending::Deadlocked => {
                format!("ran into a deadlock: {}", self.whereabouts.deadlock_in_words().unwrap_or_default())
            }
            Ending::Interrupted => "was interrupted".into(),
            Ending::Vanished => "vanished, along with the process that started it".into(),
        })
    }

    fn is_deep_in_recursion(&self) -> bool {
        self.frames.len() > 50
            && self.frames.iter().filter(|frame| Some(*frame) == self.frames.last()).count() > 4
    }
}
