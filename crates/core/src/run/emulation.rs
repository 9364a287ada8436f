//! Tells a test that is wrong from one that only Valgrind's processor gets wrong: its `real` has 64 bits.

use super::observation::{Ending, Observation};
use super::pool::{Pool, Recipe, Streams};
use super::process::Watch;
use super::{Run, patience};
use crate::checker::{Checker, Checking, Collector, Destination, Engine, Setup};
use crate::discover::Case;
use crate::error::Result;
use crate::outcome::{EMULATION_SKIP, Status, TestResult};
use crate::process::Command;
use crate::process::protocol::{Order, Thrown};

/// The same binary, with no checks, on each processor. Neither starts until it is needed.
pub struct Emulation<'a> {
    emulated: Pool<'a>,
    native: Pool<'a>,
    watch_limit: std::time::Duration,
}

impl<'a> Emulation<'a> {
    /// `None` for a checker that runs on the real processor.
    pub fn of(run: &Run<'a>) -> Result<Option<Self>> {
        let checking = Checking { leaks: false, collector: Collector::Stock, ..Checking::default() };
        let plain = Setup { checker: Checker::None, checking: &checking, ..run.setup };
        let native = plain.launch(run.program.clone(), Destination::Debugger)?.command;
        let Some(emulated) = run.setup.engine().emulate(native.clone()) else { return Ok(None) };
        let (host, watch_limit) = (run.setup.host, patience(&run.setup, run.scheduling));
        let pool = |command: Command| -> Result<Pool> {
            let (program, folder) = (run.program.program.clone(), host.new_folder("rerun")?);
            let (engine, streams, patience) = (Engine::Native, Streams::Captured, Some(watch_limit));
            Ok(Pool::new(
                host,
                Recipe { command, program, engine, folder, streams, patience, forks_ahead: false },
            ))
        };
        Ok(Some(Self {
            emulated: pool(emulated)?,
            native: pool(native.env("DUB_SANITIZE_WATCH_REAL", "1"))?,
            watch_limit,
        }))
    }

    /// Skips a test that has `thrown` under the checker, if it computes with `real`, passes natively, and throws at
    /// the same place on the emulator alone.
    pub fn reconsider(&self, case: &Case, thrown: &Thrown, result: &mut TestResult) -> Result<()> {
        let passed_with_real =
            |seen: Observation| seen.ending == Ending::Returned && seen.thrown.is_empty() && seen.used_real;
        let threw_alike = |seen: Observation| {
            seen.only_threw() && (&seen.thrown[0].file, seen.thrown[0].line) == (&thrown.file, thrown.line)
        };
        if self.rerun(&self.native, case)?.is_some_and(passed_with_real)
            && self.rerun(&self.emulated, case)?.is_some_and(threw_alike)
        {
            *result = TestResult::new(
                case.test.clone(),
                result.checker,
                Status::Skipped,
                Some(EMULATION_SKIP.into()),
            );
        }
        Ok(())
    }

    /// `None` if the binary does not start, which leaves the failure standing.
    fn rerun(&self, pool: &Pool<'a>, case: &Case) -> Result<Option<Observation>> {
        let mut seat = None;
        let seen = pool.perform(
            &mut seat,
            Order::Run(case.entry),
            Watch { limit: Some(self.watch_limit), ..Watch::default() },
        );
        pool.retire(&mut seat).map(|()| seen.ok())
    }
}
