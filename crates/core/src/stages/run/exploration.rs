//! Runs a test that uses threads under further schedules, for `--stress hard` and `--accept`.
//!
//! Each run has a worker to itself, since a test need not be fit to run twice in one process.

use super::Run;
use crate::base::error::Result;
use crate::checker::Stress;
use crate::model::outcome::TestResult;
use crate::stages::discover::Case;
use crate::stages::protocol::Order;

/// How many schedules `--stress hard` tries.
const HARD: u32 = 20;

/// `--accept` stops once this many schedules in a row have brought nothing new, or else after the most.
const SETTLED: u32 = 5;
const MOST: u32 = 50;

impl Run<'_> {
    /// The first failure of a test that has passed under its usual schedule.
    pub(super) fn explore(&self, case: &Case) -> Result<Option<TestResult>> {
        let least = if self.setup.checking.stress == Stress::Hard { HARD } else { 0 };
        let (mut accepted, mut last_news) = (self.judge.acceptances(), 0);
        for schedule in 0..MOST {
            let is_settled = accepted.is_none() || schedule > last_news + SETTLED;
            if schedule >= least && is_settled || self.setup.host.supervisor.check_stopped().is_err() {
                break;
            }
            let Some(mut result) = self.run_alone(case, schedule)? else { break };
            if result.status.is_failure() {
                // It has just passed with these choices, so it may need an earlier test or what that worker holds.
                if schedule == 0 && result.findings.is_empty() {
                    self.observer.note(&format!(
                        "{} does not pass in a second process, so it ran under one schedule only",
                        case.test.id
                    ));
                    break;
                }
                result.explain(&format!("it passed at first, and failed under schedule {}", schedule + 1));
                return Ok(Some(result));
            }
            if accepted != self.judge.acceptances() {
                (accepted, last_news) = (self.judge.acceptances(), schedule);
            }
        }
        Ok(None)
    }

    /// `None` if no second worker can start, as when a module constructor binds a port.
    fn run_alone(&self, case: &Case, schedule: u32) -> Result<Option<TestResult>> {
        let (mut slot, order) = (None, Order::Schedule(case.entry, schedule));
        let seen = self.watch_test(&case.test, 1, |watch| self.pool.perform(&mut slot, order, watch));
        self.pool.retire(&mut slot)?;
        let seen = seen
            .inspect_err(|error| tracing::warn!("no more schedules for {}: {}", case.test.id, error.message));
        Ok(seen.ok().map(|seen| self.judge.verdict(&case.test, seen, case.test.marks.should_fail.as_ref())))
    }
}
