//! Runs a binary its own way, from start to end: another test runner, a program, or a prebuilt binary.
//! There are no markers, so a finding is charged to the unittest in its stack.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::observation::{Ending, Observation};
use super::{Attendance, Run, Startup, Streams, judge};
use crate::base::error::Result;
use crate::base::exit::Exit;
use crate::checker::LeftoverPolicy;
use crate::model::outcome::{Status, TestResult};
use crate::model::test::Test;
use crate::stages::discover::{Namer, TestFunction};
use crate::stages::protocol::Order;

impl Run<'_> {
    /// Has the runtime record which of `tests` are entered, from the binary's start or from `own_way` on.
    pub(crate) fn take_attendance(&self, tests: &[TestFunction]) -> Result<()> {
        self.entries.list(tests)
    }

    pub(crate) fn attendance(&self) -> Result<Attendance> {
        self.entries.attendance()
    }

    /// Hands a started binary over to its own runner or `main`, as the test `whole`, which stands for
    /// `count` tests. Returns the exit that a shell would have seen.
    pub(crate) fn own_way(&self, whole: &Arc<Test>, count: usize, namer: Namer) -> Result<Exit> {
        let count = count.try_into().unwrap_or(u32::MAX);
        let seen =
            self.watch_test(whole, count, |watch| self.pool.perform(&mut None, Order::RunOwnWay, watch))?;
        self.charge(whole, seen, namer)
    }

    /// Like `own_way`, for a binary that has none of our runtime, and so is not started first.
    pub(crate) fn prebuilt(&self, whole: &Arc<Test>, namer: Namer) -> Result<Exit> {
        let (_, seen) = self.watch_test(whole, 1, |watch| self.pool.start(watch))?;
        self.charge(whole, seen, namer)
    }

    /// Like `start`, for a binary whose `main` runs before our runtime is in control, and may never give it
    /// control. It then runs to its end as the test `whole`, which stands for `count` tests.
    pub(crate) fn start_through_main(
        &self,
        whole: &Arc<Test>,
        count: usize,
        namer: Namer,
    ) -> Result<ControlFlow<Exit, Startup>> {
        let count = count.try_into().unwrap_or(u32::MAX);
        let (startup, seen) = self.watch_test(whole, count, |watch| self.pool.start(watch))?;
        if startup.answered && seen.ending != Ending::Returned {
            return self.charge(whole, seen, namer).map(ControlFlow::Break);
        }
        self.accept_start(startup, seen).map(ControlFlow::Continue)
    }

    fn charge(&self, whole: &Arc<Test>, mut seen: Observation, mut namer: Namer) -> Result<Exit> {
        if self.setup.checking.leftovers == LeftoverPolicy::Deny {
            self.observer
                .note("leftovers are looked for after single unittests, not in a binary that runs whole");
        }
        let (judge, ending) = (self.judge, seen.ending);
        let breakdown = judge::breakdown(judge.checker, &seen);
        let mut findings = std::mem::take(&mut seen.findings);
        findings.extend(self.pool.close()?);
        judge.examine(&mut findings);
        let stopped_at_finding = ending == Ending::Halted && !findings.is_empty();

        let (mut charged, mut rest) = (BTreeMap::new(), vec![]);
        for finding in findings {
            let Some(test) = namer.test_in(&finding) else {
                rest.push(finding);
                continue;
            };
            let new = || {
                TestResult::new(
                    Arc::new(test.clone()),
                    judge.checker,
                    Status::Failed,
                    Some(finding.headline()),
                )
            };
            charged.entry(test.id.clone()).or_insert_with(new).findings.push(finding);
        }
        charged.into_values().for_each(|result| self.observer.judged(result));

        let in_words = seen.ending_in_words();
        let output = seen.output.clone();
        // That is how the user ends a server.
        let was_stopped = self.streams != Streams::Captured
            && matches!(ending, Ending::Signalled(libc::SIGINT | libc::SIGTERM));
        seen.ending = if ending == Ending::Exited(0) || was_stopped { Ending::Returned } else { ending };
        let mut result = judge.verdict(whole, seen, None);
        if stopped_at_finding || matches!(ending, Ending::Exited(1..)) {
            (result.status, result.reason, result.output) = (Status::Failed, in_words, output);
        } else if let Some(first) = rest.first().filter(|_| !result.status.is_failure()) {
            (result.status, result.reason, result.output) = (Status::Failed, Some(first.headline()), output);
        }
        result.findings = rest;
        self.observer.judged(result);
        self.setup.host.supervisor.check_stopped()?;
        breakdown.map_or(Ok(()), Err)?;
        Ok(match ending {
            // After a halt, the finding decides the exit, or else the skip does.
            Ending::Exited(0) | Ending::Halted => Exit::Success,
            Ending::Exited(status) => Exit::Program(status),
            Ending::Signalled(signal) => Exit::Program(128 + signal as u8),
            _ => Exit::TestFailed,
        })
    }
}
