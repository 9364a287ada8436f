//! Deals tests out to workers.
//!
//! A worker takes one module at a time and runs its tests in order, so one worker is exactly `dub test`.
//! It is retired after any finding, crash or timeout, since each tool reports a defect only once in a
//! process. Isolation is the same loop, retiring it after every test.
//!
//! Unless its test has failed already, a worker is wound down before it goes: it waits for its threads, runs
//! finalizers and looks for leaks, as the one process of `dub test` would at its end.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use super::emulation::Emulation;
use super::neighbours::part_in;
use super::observation::{Ending, Observation};
use super::test_process::Process;
use super::{Neighbours, Rounds, Run, bisect, judge, shuffle};
use crate::base::error::Result;
use crate::base::sync::{cores, lock, side_by_side};
use crate::model::finding::Category;
use crate::model::outcome::{Prelude, Status, TestResult};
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
struct WorkerSlot<'r, 'a> {
    worker: Option<Process<'a>>,
    /// The tests that this worker has run, in order.
    history: Vec<Job<'r>>,
}

/// One test's part in the run.
#[derive(Default)]
struct Standing<'r> {
    rounds: Rounds,
    is_reported: bool,
    /// The round of its first failure, and what its worker had run by then.
    failed_after: Option<(u32, Vec<Job<'r>>)>,
}

struct Scheduler<'r, 'a> {
    run: &'r Run<'a>,
    neighbours: &'r Neighbours<'r>,
    emulation: Option<Emulation<'a>>,
    workers: usize,
    /// Held for writing by a test that must run alone.
    serial_lock: RwLock<()>,
    /// By position.
    standings: Vec<Mutex<Standing<'r>>>,
    broken: AtomicBool,
}

impl Run<'_> {
    /// Gives every job a verdict, then runs the module destructors.
    pub(crate) fn each(&self, jobs: &[Job], neighbours: &Neighbours, runner: Runner) -> Result<()> {
        let started = Instant::now();
        let cores = cores();
        let independent = self.scheduling.isolate || runner.is_parallel();
        let workers = self.scheduling.jobs.unwrap_or(if independent { cores } else { 1 });
        let scheduler = Scheduler {
            run: self,
            neighbours,
            emulation: Emulation::of(self)?,
            workers,
            serial_lock: RwLock::new(()),
            standings: (0..jobs.last().map_or(0, |job| job.position + 1)).map(|_| Mutex::default()).collect(),
            broken: false.into(),
        };

        let mut survivor = WorkerSlot::default();
        for round in 0..=self.scheduling.extra_rounds {
            let is_pending = |job: &&Job| !lock(&scheduler.standings[job.position]).rounds.is_over();
            let mut pending: Vec<Job> = jobs.iter().filter(is_pending).copied().collect();
            if pending.is_empty() || scheduler.must_stop() {
                break;
            }
            if let Some(seed) = scheduler.seed(round) {
                shuffle(&mut pending, seed, |job| &job.case.test.id);
            }
            survivor.worker = scheduler.round(&pending, round);
        }
        if self.scheduling.bisect {
            let bisected = jobs.iter().try_for_each(|job| scheduler.bisect(job, &mut survivor));
            bisected.unwrap_or_else(|error| self.observer.error(error));
        }
        jobs.iter().for_each(|job| scheduler.close(job));
        let has_modules = jobs.iter().any(|job| job.case.test.module != jobs[0].case.test.module);
        if self.scheduling.jobs.is_none() && workers < cores && has_modules && started.elapsed() > LONG {
            self.observer
                .note(&format!("if the modules' tests are independent, -j {cores} runs them side by side"));
        }
        self.setup.host.supervisor.check_stopped()?;
        if scheduler.broken.load(Relaxed) { Ok(()) } else { self.finish(survivor.worker) }
    }
}

impl<'r, 'a> Scheduler<'r, 'a> {
    /// The last round leaves one worker, if it can, to run the module destructors. Any other round leaves none,
    /// since a test need not be fit to run twice in one process.
    fn round(&self, jobs: &[Job<'r>], round: u32) -> Option<Process<'a>> {
        let scheduling = self.run.scheduling;
        let is_last = round == scheduling.extra_rounds;
        let by_module = !scheduling.isolate && scheduling.shuffle.is_none();
        let batches: Vec<&[Job]> =
            jobs.chunk_by(|a, b| by_module && a.case.test.module == b.case.test.module).collect();
        let next = AtomicUsize::new(0);
        let work = |number: usize| {
            let mut slot = WorkerSlot::default();
            let mine = std::iter::from_fn(|| batches.get(next.fetch_add(1, Relaxed)).copied()).flatten();
            let done = mine
                .take_while(|_| !self.must_stop())
                .try_for_each(|job| self.run_job(&mut slot, job, round));
            let last_order = if is_last && number == 0 { Order::Audit } else { Order::WindDown };
            if let Err(error) = done.and_then(|()| self.conclude(&mut slot, last_order)) {
                self.broken.store(true, Relaxed);
                self.run.observer.error(error);
            }
            slot.worker
        };
        side_by_side(0..self.workers.min(batches.len()), work).into_iter().flatten().next()
    }

    fn seed(&self, round: u32) -> Option<u64> {
        self.run.scheduling.shuffle.map(|seed| seed.wrapping_add(round.into()))
    }

    /// Runs a test for one round. Its first failure is reported at once, and any other verdict when it is final.
    fn run_job(&self, slot: &mut WorkerSlot<'r, 'a>, job: &Job<'r>, round: u32) -> Result<()> {
        if slot.worker.is_none() {
            slot.history.clear();
        }
        let result = self.perform(slot, job)?;
        let Standing { rounds, is_reported, failed_after } = &mut *lock(&self.standings[job.position]);
        rounds.add(result);
        if !*is_reported {
            if let Some(failure) = rounds.failure() {
                self.relate(job, failure, &slot.history, round);
                *failed_after = Some((round, slot.history.clone()));
            }
            if let Some(result) = rounds.verdict(self.run.scheduling.extra_rounds + 1) {
                *is_reported = true;
                self.run.observer.judged(result);
            }
        }
        slot.history.push(*job);
        Ok(())
    }

    /// Reports a test that has no verdict yet, and brings a failure up to date.
    fn close(&self, job: &Job) {
        let (run, standing) = (self.run, lock(&self.standings[job.position]));
        if !standing.is_reported {
            run.observer.judged(TestResult::stopped_early(job.case.test.clone(), run.judge.checker));
        } else if standing.failed_after.is_some() {
            standing
                .rounds
                .verdict(run.scheduling.extra_rounds + 1)
                .into_iter()
                .for_each(|it| run.observer.revised(it));
        }
    }

    /// Says what other tests have to do with a `failure`, whose worker had run `history`.
    fn relate(&self, job: &Job, failure: &mut TestResult, history: &[Job], round: u32) {
        let (test, mut involved) = (&job.case.test, vec![]);
        // The instances of a template cannot be told apart in a stack.
        for other in
            history.iter().filter(|it| (&it.case.test.file, it.case.test.line) != (&test.file, test.line))
        {
            if let Some(part) = failure.findings.iter().find_map(|finding| part_in(finding, &other.case.test))
            {
                failure.explain(&format!("it involves the earlier test {}: {part}", other.case.test.id));
                involved.push(*other);
            }
        }
        failure.prelude = self.prelude(&involved, round);

        let has_run: HashSet<_> = history.iter().map(|job| job.position).collect();
        if failure.findings.iter().all(|finding| finding.category == Category::Crash)
            && self.neighbours.may_miss_one(
                job.position,
                |at| has_run.contains(&at),
                &self.run.program.program,
            )
        {
            failure.explain(
                "it ran without some of the tests that `dub test` runs before it, and may depend on one",
            );
        }
    }

    fn prelude(&self, jobs: &[Job], round: u32) -> Option<Prelude> {
        let tests = jobs.iter().map(|job| job.case.test.id.clone()).collect();
        (!jobs.is_empty()).then(|| Prelude {
            tests,
            shuffle: self.seed(round),
            had_workers: self.workers > 1,
        })
    }

    /// Finds the earlier tests that `job` needs in order to fail, if it has failed after any.
    fn bisect(&self, job: &Job<'r>, survivor: &mut WorkerSlot<'r, 'a>) -> Result<()> {
        let Standing { rounds, failed_after, .. } = &mut *lock(&self.standings[job.position]);
        let (Some(failure), Some((round, history))) = (rounds.failure(), failed_after) else { return Ok(()) };
        if history.is_empty() {
            failure.explain("no other test ran before it in its process");
            return Ok(());
        }
        // It may hold a port or a lock that the tests need.
        self.conclude(survivor, Order::WindDown).unwrap_or_else(|error| self.run.observer.error(error));
        let fails = |earlier: &[Job<'r>]| {
            tracing::debug!("trying {} after {} earlier tests", job.case.test.id, earlier.len());
            let (mut slot, mut last) = (WorkerSlot::default(), None);
            for job in earlier.iter().chain([job]) {
                self.run.setup.host.supervisor.check_stopped()?;
                last = Some(self.perform(&mut slot, job)?);
            }
            self.run.pool.retire(&mut slot.worker)?;
            Ok(last.is_some_and(|again| bisect::is_same_failure(failure, &again)))
        };
        match bisect::needed(history, fails)? {
            None => failure.explain("it did not fail every time after the same tests, so try --repeat"),
            Some(needed) => {
                failure.prelude = self.prelude(&needed, *round);
                let ids: Vec<_> = needed.iter().map(|job| &*job.case.test.id.0).collect();
                failure.explain(&match &ids[..] {
                    [] => "it fails by itself too".to_owned(),
                    ids => format!("it fails only after {}", ids.join(" and ")),
                });
            }
        }
        Ok(())
    }

    /// Runs a test to its verdict, and retires the worker if that leaves it unfit.
    fn perform(&self, slot: &mut WorkerSlot<'r, 'a>, job: &Job) -> Result<TestResult> {
        // The turn lasts until the worker is retired, as it holds what its constructors took until then.
        let mut turn = || self.attempt(slot, job).map(|seen| self.follow_up(slot, job, seen));
        // No worker could start: constructors that bind a port or lock a file succeed only one at a time.
        self.in_company(job, &mut turn)
            .or_else(|error| if self.must_stop() { Err(error) } else { self.alone(turn) })?
    }

    /// Takes a test from what was `seen` at its first attempt to its verdict.
    fn follow_up(
        &self,
        slot: &mut WorkerSlot<'r, 'a>,
        job: &Job,
        mut seen: Observation,
    ) -> Result<TestResult> {
        let (run, test) = (self.run, &job.case.test);
        let expected = test.marks.should_fail.as_ref();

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
        let used_threads = seen.used_threads;
        let leftovers = run.weigh_leftovers(&mut seen);
        let mut result = TestResult { leftovers, ..run.judge.verdict(test, seen, expected) };
        if !result.findings.is_empty() || result.status.is_failure() && (is_spent || run.scheduling.isolate) {
            run.pool.retire(&mut slot.worker)?;
        } else if run.scheduling.isolate {
            self.wind_down_after(slot, &mut result, output)?;
        } else if is_spent {
            self.conclude(slot, Order::WindDown)?;
        }
        if let (Some(emulation), Some(thrown), Status::Failed) = (&self.emulation, thrown, result.status)
            && expected.is_none()
        {
            emulation.reconsider(job.case, &thrown, &mut result)?;
        }
        if used_threads && result.status == Status::Passed {
            result = run.explore(job.case)?.unwrap_or(result);
        }
        Ok(result)
    }

    fn attempt(&self, slot: &mut WorkerSlot<'r, 'a>, job: &Job) -> Result<Observation> {
        let (run, pool) = (self.run, &self.run.pool);
        let order = Order::Run(job.case.entry);
        run.watch_test(&job.case.test, 1, |watch| pool.perform(&mut slot.worker, order, watch))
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
        slot: &mut WorkerSlot<'r, 'a>,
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
    fn conclude(&self, slot: &mut WorkerSlot<'r, 'a>, order: Order) -> Result<()> {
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

    fn must_stop(&self) -> bool {
        let run = self.run;
        self.broken.load(Relaxed)
            || run.observer.has_seen_enough()
            || run.setup.host.supervisor.check_stopped().is_err()
    }
}
