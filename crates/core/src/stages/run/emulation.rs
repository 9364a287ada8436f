//! Tells a test that is wrong from one that only Valgrind's processor gets wrong: on x86-64 its `real` has 64 bits.

use super::observation::{Ending, Observation};
use super::pool::{Blueprint, Pool, Streams};
use super::test_process::Watch;
use super::{Run, test_timeout};
use crate::base::error::Result;
use crate::base::platform::cpu;
use crate::base::process::Command;
use crate::checker::{Checking, Collector, Destination, Setup, Stress};
use crate::model::checker::Checker;
use crate::model::outcome::{Status, TestResult};
use crate::stages::discover::Case;
use crate::stages::protocol::{Order, Thrown};

/// The same binary, with no checks, on each processor. Neither starts until it is needed.
pub(super) struct Emulation<'a> {
    emulated: Pool<'a>,
    native: Pool<'a>,
    watch_limit: std::time::Duration,
}

impl<'a> Emulation<'a> {
    /// `None` for a checker that runs on the real processor, and on a processor whose `real` Valgrind gets right.
    pub(super) fn of(run: &Run<'a>) -> Result<Option<Self>> {
        let Some(emulate) = run.setup.definition().emulate.filter(|_| cpu::VALGRIND_NARROWS_REAL) else {
            return Ok(None);
        };
        let checking = Checking {
            leaks: false,
            collector: Collector::Stock,
            stress: Stress::Off,
            ..Checking::default()
        };
        let plain = Setup { checker: Checker::PLAIN, checking: &checking, ..run.setup };
        let native = plain.launch(run.program.clone(), Destination::Debugger)?.command;
        let emulated = emulate(native.clone())?;
        let (host, watch_limit) = (run.setup.host, test_timeout(&run.setup, run.scheduling));
        let pool = |command: Command| -> Result<Pool> {
            let (program, folder) = (run.program.program.clone(), host.new_folder("rerun")?);
            let (definition, streams, timeout) = (plain.definition(), Streams::Captured, Some(watch_limit));
            Ok(Pool::new(
                host,
                Blueprint { command, program, definition, folder, streams, timeout, forks_ahead: false },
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
    pub(super) fn reconsider(&self, case: &Case, thrown: &Thrown, result: &mut TestResult) -> Result<()> {
        let passed_with_real =
            |seen: Observation| seen.ending == Ending::Returned && seen.thrown.is_empty() && seen.used_real;
        let threw_alike = |seen: Observation| {
            seen.only_threw() && (&seen.thrown[0].file, seen.thrown[0].line) == (&thrown.file, thrown.line)
        };
        if self.rerun(&self.native, case)?.is_some_and(passed_with_real)
            && self.rerun(&self.emulated, case)?.is_some_and(threw_alike)
        {
            let reason = "throws only on Valgrind's processor, whose `real` has 64 bits; it passes natively";
            let skipped =
                TestResult::new(case.test.clone(), result.checker, Status::Skipped, Some(reason.into()));
            *result = TestResult { needs_real_processor: true, ..skipped };
        }
        Ok(())
    }

    /// `None` if the binary does not start, which leaves the failure standing.
    fn rerun(&self, pool: &Pool<'a>, case: &Case) -> Result<Option<Observation>> {
        let mut slot = None;
        let seen = pool.perform(
            &mut slot,
            Order::Run(case.entry),
            Watch { limit: Some(self.watch_limit), ..Watch::default() },
        );
        pool.retire(&mut slot).map(|()| seen.ok())
    }
}
