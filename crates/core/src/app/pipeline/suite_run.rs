//! One suite under one checker: builds it, has its tests run, and lets dub finish.

use std::path::Path;

use super::Pipeline;
use super::trial::Trial;
use crate::app::options::Action;
use crate::app::probe;
use crate::base::cache::Key;
use crate::base::error::{Error, Result};
use crate::base::exit::Exit;
use crate::base::sync::lock;
use crate::checker::{Setup, Subject};
use crate::dlang::package::Suite;
use crate::dlang::toolchain::Compiler;
use crate::stages::build::{self, Built, Purpose, Runtime};
use crate::stages::discover::has_checked_accesses;
use crate::stages::run::Observer;
use crate::stages::select::Selector;

impl Pipeline<'_> {
    /// Returns the key of the baseline that the run has left for `--changed`.
    pub(super) fn check_suite(
        &self,
        compiler: &Compiler,
        suite: &Suite,
        selector: &mut Selector,
    ) -> Result<Key> {
        let Self { host, recorder, .. } = self;
        let (setup, runtime) = self.prepare(compiler, suite)?;
        let built = match (self.build(&setup, suite, &runtime), &suite.fallback) {
            (Err(first), Some(fallback)) if first.exit == Exit::BuildFailed => {
                let second = self.check_suite(compiler, fallback, selector);
                return second.map_err(|second| more_telling(suite, first, second));
            }
            (built, _) => built?,
        };
        let trial = self.trial(setup, &runtime, suite, &built);
        let (before, baseline) = (recorder.outcome().tally(), trial.baseline_key());
        let ran = self.account_for_weakening(&trial).and_then(|()| trial.run(selector));
        ran.unwrap_or_else(|error| recorder.error(error));
        recorder.terminal.end();
        host.supervisor.check_stopped()?;
        let failed = recorder.outcome().has_failed_since(before);
        recorder.log(&built.finish(failed.into())?);
        Ok(baseline)
    }

    pub(super) fn prepare(&self, compiler: &Compiler, suite: &Suite) -> Result<(Setup<'_>, Runtime)> {
        let Self { host, settings, recorder, .. } = self;
        let subject = if suite.better_c { Subject::BetterC } else { Subject::Druntime };
        let setup = Setup { host, checker: settings.checker, checking: &settings.checking, subject };
        let runtime = Runtime::prepare(&setup, compiler, suite.coverage)?
            .with_checked_phobos(host, recorder.terminal)?;
        recorder.terminal.begin(&format!("building {}", suite.package), None);
        runtime.instrumentation.unchecked.iter().for_each(|what| recorder.unchecked(what));
        Ok((setup, runtime))
    }

    /// Says what there is to say of a build, and makes it ready to run.
    pub(super) fn trial<'a>(
        &'a self,
        setup: Setup<'a>,
        runtime: &'a Runtime,
        suite: &'a Suite,
        built: &'a Built,
    ) -> Trial<'a> {
        let (recorder, proof) = (self.recorder, runtime.instrumentation.proof);
        built.notes.iter().for_each(|note| recorder.note(note));
        built.unchecked.iter().for_each(|what| recorder.unchecked(what));
        recorder.log(&built.log);
        let judge = self.judge(&self.suppressors.counting);
        Trial { pipeline: self, setup, compiler: &runtime.compiler, suite, built, proof, judge }
    }

    /// Names the recipe's flags that take checks away, and fails if they leave none.
    pub(super) fn account_for_weakening(
        &self,
        Trial { built, proof, judge, suite, .. }: &Trial,
    ) -> Result<()> {
        if proof.is_none() || built.weakening_flags.is_empty() {
            return Ok(());
        }
        let flags = Vec::from_iter(built.weakening_flags.iter().cloned()).join(" ");
        self.recorder.unchecked(&format!("whatever the recipe exempts with {flags}"));
        if has_checked_accesses(&built.program.program, &mut lock(&judge.symbolizer))? {
            return Ok(());
        }
        Err(Error::new(
            Exit::NoTests,
            format!("no access in {} is checked, because of {flags}", suite.package),
        )
        .with_help("exempt only the functions that need it"))
    }

    pub(super) fn build(&self, setup: &Setup, suite: &Suite, runtime: &Runtime) -> Result<Built<'_>> {
        let waiting =
            |package: &Path| self.recorder.note(&format!("waiting for another run in {}", package.display()));
        let purpose =
            if self.options.action() == Action::Debug { Purpose::Debugging } else { Purpose::Checking };
        build::build(self.host, self.dub, &self.project.root, suite, runtime, purpose, waiting).or_else(
            |error| {
                // A sanitizer's library may have been removed since it passed its self-test.
                if error.exit == Exit::BuildFailed
                    && setup.subject == Subject::Druntime
                    && error.detail.as_deref().is_some_and(setup.definition().is_blamed_by)
                {
                    probe::self_test(setup, runtime)?;
                }
                Err(error)
            },
        )
    }
}

/// Of two failures to build a main file's tests, the one that the user must mend is the one in that file.
fn more_telling(suite: &Suite, first: Error, second: Error) -> Error {
    let name = suite.only_file.as_ref().and_then(|file| file.file_name()?.to_str());
    let names_it = first.detail.as_ref().zip(name).is_some_and(|(log, name)| log.contains(name));
    if names_it && second.exit == Exit::BuildFailed { first } else { second }
}
