//! Runs a built binary under its checker: test by test, or whole.

mod bisect;
mod deadlock;
mod debug;
mod emulation;
mod entries;
mod exploration;
mod judge;
mod leftovers;
mod live;
mod neighbours;
mod observation;
mod pool;
mod program;
mod report_files;
mod rounds;
mod schedule;
mod server;
mod test_process;
mod watchdog;
mod whereabouts;
mod whole;

use std::path::PathBuf;
use std::time::Duration;

pub(crate) use debug::debug;
pub(crate) use entries::Attendance;
pub(crate) use judge::Judge;
pub(crate) use live::LiveReports;
pub(crate) use neighbours::Neighbours;
pub(crate) use pool::Streams;
pub(crate) use program::ProgramObserver;
pub(crate) use rounds::{Rounds, shuffle};
pub(crate) use schedule::Job;
pub(crate) use test_process::Startup;

use crate::base::error::{Error, Result};
use crate::base::process::Command;
use crate::checker::{Destination, Setup};
use crate::model::checker::Checker;
use crate::model::finding::{Category, Finding};
use crate::model::outcome::TestResult;
use crate::model::test::Test;
use crate::stages::protocol::Order;
use entries::Entries;
use observation::{Ending, Observation};
use pool::{Blueprint, Pool};
use test_process::{Process, Watch};

const NOTICE_AFTER: Duration = Duration::from_secs(30);
const KILL_AFTER: Duration = Duration::from_secs(300);

/// However short the limit for a test, starting and stopping get this long.
const LEAST_PATIENCE: Duration = Duration::from_secs(5);

/// Has the runtime look for leaks when the user stops the program. `dubsan/runner/stopping.d` reads it.
const STOPPABLE: &str = "DUB_SANITIZE_STOPPABLE";

/// The user's choices about how to run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scheduling {
    /// `None` for one worker, or every core where the tests are independent.
    pub jobs: Option<usize>,
    pub isolate: bool,
    pub timeout: Option<Duration>,
    /// Rounds after the first.
    pub extra_rounds: u32,
    pub shuffle: Option<u64>,
    /// Whether to look for the earlier tests that each failure needs.
    pub bisect: bool,
    pub stream_output: bool,
}

/// Hears of a run as it goes, from any thread.
pub(crate) trait Observer: Sync {
    fn judged(&self, result: TestResult);
    /// Replaces a failure that was `judged`, now that more is known about it.
    fn revised(&self, _result: TestResult) {}
    /// A finding in a program that is still running. It comes again with the verdict.
    fn sighted(&self, _checker: Checker, _finding: Finding) {}
    /// A finding outside any test.
    fn stray(&self, checker: Checker, finding: Finding);
    fn error(&self, error: Error);
    fn slow(&self, _test: &Test, _elapsed: Duration) {}
    fn printed(&self, _bytes: &[u8]) {}
    fn note(&self, _text: &str) {}
    /// Whether to start no more tests.
    fn has_seen_enough(&self) -> bool {
        false
    }
}

/// One binary under one checker.
pub(crate) struct Run<'a> {
    setup: Setup<'a>,
    program: Command,
    scheduling: &'a Scheduling,
    streams: Streams,
    judge: &'a Judge,
    observer: &'a dyn Observer,
    pool: Pool<'a>,
    entries: Entries,
    /// Where the checker writes its reports.
    folder: PathBuf,
}

impl<'a> Run<'a> {
    pub(crate) fn new(
        setup: Setup<'a>,
        program: Command,
        streams: Streams,
        scheduling: &'a Scheduling,
        judge: &'a Judge,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let (folder, definition) = (setup.host.new_folder("run")?, setup.definition());
        let launch = setup.launch(program.clone(), Destination::Folder(&folder))?;
        launch.notes.iter().for_each(|note| observer.note(note));
        let timeout = (streams == Streams::Captured).then(|| test_timeout(&setup, scheduling));
        let entries = Entries(folder.join("entries"));
        let mut command = launch.command.env(entries::VARIABLE, &entries.0);
        if streams != Streams::Captured
            && setup.checking.leaks
            && definition.categories.contains(&Category::Leak)
        {
            command = command.env(STOPPABLE, "1");
        }
        let blueprint = Blueprint {
            command,
            forks_ahead: scheduling.isolate,
            program: program.program.clone(),
            definition,
            folder: folder.clone(),
            streams,
            timeout,
        };
        let pool = Pool::new(setup.host, blueprint);
        Ok(Self { setup, program, scheduling, streams, judge, observer, pool, entries, folder })
    }

    /// Starts the binary and lets the module constructors run.
    pub(crate) fn start(&self) -> Result<Startup> {
        let (startup, seen) = self.watch_step(|watch| self.pool.start(watch))?;
        self.accept_start(startup, seen)
    }

    fn accept_start(&self, startup: Startup, seen: Observation) -> Result<Startup> {
        self.setup.host.supervisor.check_stopped()?;
        if !startup.answered && seen.findings.is_empty() && seen.breakdown.is_none() {
            let how = seen.ending_in_words().unwrap_or_default();
            return Err(Error::unavailable(format!(
                "{} {how} before our runtime answered",
                self.program.program.display()
            ))
            .with_detail(seen.output)
            .with_help(self.setup.definition().remedy));
        }
        self.account_for("a module constructor", seen, &[Ending::Returned]).map(|()| startup)
    }

    /// Runs the module destructors, once, in `slot`'s worker if there is one.
    fn finish(&self, mut slot: Option<Process<'a>>) -> Result<()> {
        let seen = self.watch_step(|watch| self.pool.perform(&mut slot, Order::Finish, watch))?;
        self.account_for(
            "a module destructor, or a thread that a test left running,",
            seen,
            &[Ending::Exited(0), Ending::Halted],
        )
    }

    /// Passes on the findings of a step outside the tests, and fails unless it came to an `expected` end.
    fn account_for(&self, step: &str, seen: Observation, expected: &[Ending]) -> Result<()> {
        let fault = self.judge.fault(step, &seen, expected);
        self.pass_on(seen.findings);
        fault.map_or(Ok(()), Err)
    }

    fn pass_on(&self, mut strays: Vec<Finding>) {
        self.judge.examine(&mut strays);
        strays.into_iter().for_each(|finding| self.observer.stray(self.judge.checker, finding));
    }

    fn watch_step<T>(&self, step: impl FnOnce(Watch) -> T) -> T {
        let limit = (self.streams == Streams::Captured).then(|| test_timeout(&self.setup, self.scheduling));
        self.streaming(Watch { limit, ..Watch::default() }, step)
    }

    /// Watches `test`, which may stand for `count` tests.
    fn watch_test<T>(&self, test: &Test, count: u32, step: impl FnOnce(Watch) -> T) -> T {
        let scale = self.setup.definition().timeout_scale.saturating_mul(count.max(1));
        let captured = self.streams == Streams::Captured;
        let slow = || self.observer.slow(test, NOTICE_AFTER * scale);
        let limit = self.scheduling.timeout.or(captured.then(|| KILL_AFTER * scale));
        self.streaming(
            Watch { limit, notice: captured.then_some((NOTICE_AFTER * scale, &slow)), stream: None },
            step,
        )
    }

    fn streaming<T>(&self, watch: Watch, step: impl FnOnce(Watch) -> T) -> T {
        let stream = |bytes: &[u8]| self.observer.printed(bytes);
        step(Watch { stream: self.scheduling.stream_output.then_some(&stream), ..watch })
    }
}

/// No way out of a run, an error included, loses a report.
impl Drop for Run<'_> {
    fn drop(&mut self) {
        match self.pool.close() {
            Ok(strays) => self.pass_on(strays),
            Err(error) => self.observer.error(error),
        }
    }
}

fn test_timeout(setup: &Setup, scheduling: &Scheduling) -> Duration {
    let scale = setup.definition().timeout_scale;
    scheduling.timeout.map_or(KILL_AFTER * scale, |limit| limit.max(LEAST_PATIENCE * scale))
}
