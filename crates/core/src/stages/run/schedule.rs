//! Deals tests out to workers.
//!
//! A worker takes one module at a time and runs its tests in order, so one worker is exactly `dub test`.
//! It is retired after any finding, crash or timeout, since each tool reports a defect only once in a
//! process. Isolation is the same loop, retiring it after every test.
//!
//! Unless its test has failed already, a worker is wound down before it goes: it waits for its threads, runs
//! finalizers and looks for leaks, as the one process of `dub test` would at its end.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock};
use std::time::{Duration, Instant};

use super::emulation::Emulation;
use super::observation::{Ending, Observation};
use super::test_process::Process;
use super::{Run, judge};
use crate::base::error::Result;
use crate::base::sync::{cores, side_by_side};
use crate::model::finding::Category;
use crate::model::outcome::{Status, TestResult};
use crate::stages::discover::{Case, Runner};
use crate::stages::protocol::Order;

/// A serial run that takes this long is told of `-j`.
const LONG: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub case: &'a Case,
    /// How many tests `dub test` would have run before it.
    pub position: usize,
}

#[derive(Default)]
struct WorkerSlot<'a> {
    worker: Option<Process<'a>>,
    /// How many tests this worker has run, if they were the first of `dub test`'s order.
    history: Option<usize>,
}

struct Scheduler<'r, 'a> {
    run: &'r Run<'a>,
    emulation: Option<Emulation<'a>>,
    /// Held for writing by a test that must run alone.
    serial_lock: RwLock<()>,
    /// By position: whether the test has its verdict.
    judged: Vec<AtomicBool>,
    broken: AtomicBool,
}

impl Run<'_> {
    /// Gives every job a verdict, then runs the module destructors.
    pub(crate) fn each(&self, jobs: &[Job], runner: Runner) -> Result<()> {
        let started = Instant::now();
        let cores = cores();
        let independent = self.scheduling.isolate || runner.is_parallel();
        let workers = self.scheduling.jobs.unwrap_or(if independent { cores } else { 1 });
        let judged = (0..jobs.last().map_or(0, |job| job.position + 1)).map(|_| false.into()).collect();
        let emulation = Emulation::of(self)?;
        let scheduler =
            Scheduler { run: self, emulation, serial_lock: RwLock::new(()), judged, broken: false.into() };

        let mut survivor = None;
        for round in 0..=self.scheduling.extra_rounds {
            let mut pending: Vec<Job> =
                jobs.iter().filter(|job| scheduler.is_pending(job)).copied().collect();
            if pending.is_empty() || scheduler.must_stop() {
                break;
            }
            if let Some(seed) = self.scheduling.shuffle {
                fastrand::Rng::with_seed(seed.wrapping_add(round.into())).shuffle(&mut pending);
            }
            survivor = scheduler.round(&pending, workers, round == self.scheduling.extra_rounds);
        }
        for job in jobs.iter().filter(|job| scheduler.is_pending(job)) {
            let reason = Some("the run stopped early".into());
            self.observer.judged(TestResult::new(
                job.case.test.clone(),
                self.judge.checker,
                Status::NotRun,
                reason,
            ));
        }
        let has_modules = jobs.iter().any(|job| job.case.test.module != jobs[0].case.test.module);
        if self.scheduling.jobs.is_none() && workers < cores && has_modules && started.elapsed() > LONG {
            self.observer
                .note(&format!("if the modules' tests are independent, -j {cores} runs them side by side"));
        }
        self.setup.host.supervisor.check_stopped()?;
        if scheduler.broken.load(Relaxed) { Ok(()) } else { self.finish(survivor) }
    }
}

impl<'a> Scheduler<'_, 'a> {
    /// The last round leaves one worker, if it can, to run the module destructors. Any other round leaves none,
    /// since a test need not be fit to run twice in one process.
    fn round(&self, jobs: &[Job], workers: usize, is_last: bool) -> Option<Process<'a>> {
        let scheduling = self.run.scheduling;
        let by_module = !scheduling.isolate && scheduling.shuffle.is_none();
        let batches: Vec<&[Job]> =
            jobs.chunk_by(|a, b| by_module && a.case.test.module == b.case.test.module).collect();
        let next = AtomicUsize::new(0);
        let work = |number: usize| {
            let mut slot = WorkerSlot::default();
            let mine = std::iter::from_fn(|| batches.get(next.fetch_add(1, Relaxed)).copied()).flatten();
            let done = mine
                .take_while(|_| !self.must_stop())
                .try_for_each(|job| self.run_job(&mut slot, job, is_last));
            let last_order = if is_last && number == 0 { Order::Audit } else { Order::WindDown };
            if let Err(error) = done.and_then(|()| self.conclude(&mut slot, last_order)) {
                self.broken.store(true, Relaxed);
                self.run.observer.error(error);
            }
            slot.worker
        };
        side_by_side(0..workers.min(batches.len()), work).into_iter().flatten().next()
    }

    fn run_job(&self, slot: &mut WorkerSlot<'a>, job: &Job, is_last: bool) -> Result<()> {
        let (run, test) = (self.run, &job.case.test);
        let has_history = job.position == 0 || slot.worker.is_some() && slot.history == Some(job.position);
        slot.history = has_history.then_some(job.position + 1);
        let expected = test.marks.should_fail.as_ref();

        let mut seen = self.attempt(slot, job)?;
        // Not a retry of ours: the test's own runner allows it this many tries.
        for _ in 1..test.marks.flaky_tries.unwrap_or(1) {
            if seen.only_threw() && expected.is_none() {
                seen = self.attempt(slot, job)?;
            }
        }
        judge::breakdown(run.judge.checker, &seen).into_iter().for_each(|error| run.observer.error(error));
        let thrown = seen.only_threw().then(|| seen.thrown[0].clone());
        // A tool would not report such a defect again. Leaks that do not count leave the worker fit, so accepting
        // one costs later tests no state.
        let is_spent = seen.findings.iter().any(|finding| finding.category != Category::Leak);
        let output = if run.scheduling.isolate { seen.output.clone() } else { String::new() };
        let mut result = run.judge.verdict(test, seen, expected);
        if !result.findings.is_empty() || result.status.is_failure() && (is_spent || run.scheduling.isolate) {
            run.pool.retire(&mut slot.worker)?;
        } else if run.scheduling.isolate {
            self.in_company(job, || self.wind_down_after(slot, &mut result, output))?;
        } else if is_spent {
            self.conclude(slot, Order::WindDown)?;
        }
        if let (Some(emulation), Some(thrown), Status::Failed) = (&self.emulation, thrown, result.status)
            && expected.is_none()
        {
            self.in_company(job, || emulation.reconsider(job.case, &thrown, &mut result))?;
        }
        let unexplained = result.findings.iter().all(|finding| finding.category == Category::Crash);
        if let Some(reason) =
            result.reason.as_mut().filter(|_| result.status.is_failure() && unexplained && !has_history)
        {
            reason.push_str(
                "\nit ran without some of the tests that `dub test` runs before it, and may depend on one",
            );
        }
        if is_last || result.status != Status::Passed {
            self.judged[job.position].store(true, Relaxed);
            run.observer.judged(result);
        }
        Ok(())
    }

    fn attempt(&self, slot: &mut WorkerSlot<'a>, job: &Job) -> Result<Observation> {
        let (run, pool) = (self.run, &self.run.pool);
        let order = Order::Run(job.case.entry);
        let mut attempt =
            || run.watch_test(&job.case.test, 1, |watch| pool.perform(&mut slot.worker, order, watch));
        // No worker could start: constructors that bind a channel or lock a file succeed only one at a time.
        self.in_company(job, &mut attempt)
            .or_else(|error| if self.must_stop() { Err(error) } else { self.alone(attempt) })
    }

    fn in_company<T>(&self, job: &Job, work: impl FnOnce() -> T) -> T {
        if job.case.test.marks.serial {
            return self.alone(work);
        }
        let _sharing = self.serial_lock.read().unwrap_or_else(PoisonError::into_inner);
        work()
    }

    fn alone<T>(&self, work: impl FnOnce() -> T) -> T {
        let _alone = self.serial_lock.write().unwrap_or_else(PoisonError::into_inner);
        work()
    }

    /// Winds down a worker that has run one test, which is then to blame for whatever goes wrong. `output` is
    /// what that test printed.
    fn wind_down_after(
        &self,
        slot: &mut WorkerSlot<'a>,
        result: &mut TestResult,
        output: String,
    ) -> Result<()> {
        let run = self.run;
        if slot.worker.is_none() {
            return Ok(());
        }
        let mut seen = run.watch_step(|watch| run.pool.perform(&mut slot.worker, Order::WindDown, watch))?;
        run.pool.retire(&mut slot.worker)?;
        judge::breakdown(run.judge.checker, &seen).into_iter().for_each(|error| run.observer.error(error));
        (seen.output, seen.duration) = (output + &seen.output, result.duration + seen.duration);
        let mut late = run.judge.verdict(&result.test, seen, None);
        if late.status != Status::Passed {
            let when = "\nthis came after the test had returned, in a finalizer or while a thread that it left was running";
            if let Some(reason) = late.reason.as_mut().filter(|_| late.findings.is_empty()) {
                reason.push_str(when);
            }
            *result = late;
        }
        Ok(())
    }

    /// Gives a worker its last `order`. What that finds, no single test can be charged with.
    fn conclude(&self, slot: &mut WorkerSlot<'a>, order: Order) -> Result<()> {
        if slot.worker.is_none() {
            return Ok(());
        }
        let seen = self.run.watch_step(|watch| self.run.pool.perform(&mut slot.worker, order, watch))?;
        if matches!(order, Order::WindDown) {
            self.run.pool.retire(&mut slot.worker)?;
        }
        self.run.account_for(
            "a finalizer, or a thread that a test left running,",
            seen,
            &[Ending::Returned, Ending::Halted],
        )
    }

    fn is_pending(&self, job: &Job) -> bool {
        !self.judged[job.position].load(Relaxed)
    }

    fn must_stop(&self) -> bool {
        let run = self.run;
        self.broken.load(Relaxed)
            || run.observer.has_seen_enough()
            || run.setup.host.supervisor.check_stopped().is_err()
    }
}
