//! One suite under one checker: build it, find its tests, choose among them, and run them.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::{Action, Pipeline};
use crate::build::{self, Built, Purpose, Runtime};
use crate::cache::Key;
use crate::caps;
use crate::checker::{Checker, Setup, Subject};
use crate::discover::{Binary, Case, Discovery, Namer, Runner, discover, has_d_main};
use crate::error::{Error, Result};
use crate::exit::Exit;
use crate::outcome::{Status, TestResult};
use crate::package::{Main, Suite};
use crate::process::Command;
use crate::run::{self, Job, Judge, Observer, Run, Startup, Streams};
use crate::select::{Choice, History, Selector};
use crate::symbolize::Symbolizer;
use crate::sync::lock;
use crate::test::Test;
use crate::toolchain::Compiler;

/// A suite that has been built.
struct Trial<'a> {
    pipeline: &'a Pipeline<'a>,
    setup: Setup<'a>,
    suite: &'a Suite,
    program: Command,
    proof: Option<&'static str>,
    judge: Judge,
}

impl Pipeline<'_> {
    pub(super) fn check_suite(
        &self,
        checker: Checker,
        compiler: &Compiler,
        suite: &Suite,
        selector: &mut Selector,
    ) -> Result<()> {
        let Self { host, options, recorder, .. } = self;
        let subject = if suite.better_c { Subject::BetterC } else { Subject::Druntime };
        let setup = Setup { host, checker, checking: &options.checking, subject };
        let runtime = Runtime::prepare(&setup, compiler, suite.coverage)?;
        let uninstrumented = suite.prebuilt.iter().filter(|_| runtime.instrumentation.proof.is_some());
        runtime.instrumentation.unchecked.iter().for_each(|what| recorder.unchecked(what));
        uninstrumented.for_each(|what| recorder.unchecked(&format!("accesses made by {what}")));
        let built = match (self.build(&setup, suite, &runtime), &suite.only_file) {
            (Err(error), Some(file)) if suite.may_not_build && error.exit == Exit::BuildFailed => {
                recorder.unchecked(&format!(
                    "the tests in {}: `dub test` leaves them out, and the program's configuration does not build with unittests",
                    file.strip_prefix(&self.project.root).unwrap_or(file).display()
                ));
                return Ok(());
            }
            (built, _) => built?,
        };
        built.notes.iter().for_each(|note| recorder.note(note));
        recorder.log(&built.log);

        let program = built.program.clone().args(&options.arguments);
        let judge = Judge::new(checker, Symbolizer::new(&self.project.root)).suppressing(self.suppressor);
        let trial =
            Trial { pipeline: self, setup, suite, program, proof: runtime.instrumentation.proof, judge };
        let before = recorder.outcome().tally();
        trial.run(selector).unwrap_or_else(|error| recorder.error(error));
        recorder.terminal.end();
        host.supervisor.check_stopped()?;
        let failed = recorder.outcome().has_failed_since(before);
        built.finish(failed.into()).map(|log| recorder.log(&log))
    }

    fn build(&self, setup: &Setup, suite: &Suite, runtime: &Runtime) -> Result<Built<'_>> {
        let waiting = |package: &std::path::Path| {
            self.recorder.note(&format!("waiting for another run in {}", package.display()))
        };
        let purpose =
            if self.options.action == Action::Debug { Purpose::Debugging } else { Purpose::Checking };
        build::build(self.host, self.dub, &self.project.root, suite, runtime, purpose, waiting).or_else(
            |error| {
                // A sanitizer's library may have been removed since it passed its self-test.
                let names_library =
                    |log: &String| ["asan", "tsan", "lsan"].iter().any(|name| log.contains(name));
                if error.exit == Exit::BuildFailed
                    && setup.subject == Subject::Druntime
                    && error.detail.as_ref().is_some_and(names_library)
                {
                    caps::self_test(setup, runtime)?;
                }
                Err(error)
            },
        )
    }
}

impl Trial<'_> {
    fn run(&self, selector: &mut Selector) -> Result<()> {
        let Pipeline { host, options, recorder, project, .. } = self.pipeline;
        let streams =
            if self.suite.main == Main::Program { recorder.hand_over_terminal() } else { Streams::Captured };
        let history_key = Key::of(("history", &project.root, &self.suite.dub_args, self.setup.checker));
        let history: Option<History> = host.cache.get_value(history_key);
        let before = recorder.outcome().tally();
        if options.action == Action::Run {
            // Should this run be killed, or fail outside its tests, the next one reruns everything.
            host.cache.remove(history_key);
        }

        let run =
            Run::new(self.setup, self.program.clone(), streams, &options.scheduling, &self.judge, *recorder)?;
        let has_own_main = matches!(self.suite.main, Main::Program | Main::Tests) && !self.suite.better_c;
        let startup = if has_own_main && !has_d_main(&self.program.program)? {
            let namer = Namer::new(&project.root, &self.suite.package);
            match run.start_c_main(&Arc::new(namer.group(&self.suite.package, "main", None)), namer)? {
                ControlFlow::Continue(startup) => startup,
                ControlFlow::Break(exit) => {
                    recorder.outcome().program_exit = (self.suite.main == Main::Program).then_some(exit);
                    return Ok(());
                }
            }
        } else {
            run.start()?
        };
        startup.unchecked.iter().for_each(|what| recorder.unchecked(what));
        let Discovery { mut cases, runner } = self.discover(&startup)?;
        selector.number(&mut cases);
        let tests = match runner {
            Runner::Own => vec![self.run_whole(run, &cases, selector, history.as_ref())?],
            _ => self.run_each(run, &cases, runner, selector, history.as_ref())?,
        };

        let outcome = recorder.outcome();
        if options.action == Action::Run && !outcome.has_failed_outside_tests_since(before) {
            let tests: Vec<&Test> = tests.iter().map(Arc::as_ref).collect();
            let results = &outcome.tests[before.tests..];
            // The tests that a whole run's findings were charged to cannot be rerun by themselves.
            if runner != Runner::Own || results.len() <= 1 {
                host.cache.put_value(history_key, &history.unwrap_or_default().after(&tests, results));
            }
        }
        Ok(())
    }

    fn discover(&self, startup: &Startup) -> Result<Discovery> {
        let (suite, Pipeline { host, options, project, .. }) = (self.suite, self.pipeline);
        let binary = Binary {
            path: &self.program.program,
            root: &project.root,
            package: &suite.package,
            modules: (!suite.better_c).then_some(&startup.modules),
            // A runner in a main file is one that `dub test` leaves out.
            replaces_runner: startup.replaces_runner && !matches!(suite.main, Main::Maybe(_)),
            main_may_test: suite.main == Main::Tests,
            proof: self.proof,
        };
        let mut found = discover(&host.cache, &binary, &mut lock(&self.judge.symbolizer))?;
        if let Some(only) = &suite.only_file {
            let only = only.canonicalize().ok();
            let is_there = |case: &Case| {
                case.test
                    .file
                    .as_ref()
                    .is_some_and(|file| project.root.join(file).canonicalize().ok() == only)
            };
            found.cases.retain(is_there);
        }
        // Arguments are for the runner that understands them.
        if suite.main == Main::Program
            || found.runner.is_parallel() && !options.arguments.is_empty() && !found.cases.is_empty()
        {
            found.runner = Runner::Own;
        }
        Ok(found)
    }

    /// Returns all the suite's tests, chosen or not.
    fn run_each(
        &self,
        run: Run,
        cases: &[Case],
        runner: Runner,
        selector: &mut Selector,
        history: Option<&History>,
    ) -> Result<Vec<Arc<Test>>> {
        let Pipeline { options, recorder, .. } = self.pipeline;
        let tests: Vec<&Test> = cases.iter().map(|case| &*case.test).collect();
        let mut jobs = vec![];
        for ((position, case), choice) in
            cases.iter().enumerate().zip(selector.choose(&tests, runner, history))
        {
            if self.admit(&case.test, choice) {
                jobs.push(Job { case, position });
            }
        }
        if options.action == Action::Debug {
            run.each(&[], runner)?;
            drop(run);
            self.debug(&jobs)?;
        } else {
            if !options.scheduling.stream_output {
                recorder.terminal.begin(self.setup.checker.name(), Some(jobs.len()));
            }
            run.each(&jobs, runner)?;
        }
        Ok(cases.iter().map(|case| case.test.clone()).collect())
    }

    /// Returns the test that stands for the whole suite.
    fn run_whole(
        &self,
        run: Run,
        cases: &[Case],
        selector: &mut Selector,
        history: Option<&History>,
    ) -> Result<Arc<Test>> {
        let Pipeline { options, recorder, project, .. } = self.pipeline;
        if options.action == Action::Debug {
            return Err(Error::usage(
                "--debug needs a single test, and this package runs its tests its own way",
            ));
        }
        let namer = Namer::new(&project.root, &self.suite.package);
        let whole = Arc::new(namer.group(&self.suite.package, "main", None));
        let tests: Vec<&Test> = cases.iter().map(|case| &*case.test).collect();
        if !self.admit(&whole, selector.choose_whole(&whole, &tests, history)) {
            return Ok(whole);
        }
        if self.suite.main == Main::Program {
            let exit = run.own_way(&whole, 1, namer)?;
            recorder.outcome().program_exit = Some(exit);
        } else {
            recorder.unchecked(&format!(
                "single tests: {} has its own test runner, so it runs whole, and a finding is charged to the unittest in its stack",
                self.suite.package
            ));
            recorder.terminal.begin(&format!("running {}", self.suite.package), None);
            run.own_way(&whole, tests.len(), namer)?;
        }
        Ok(whole)
    }

    /// Accounts for a test that is not to run. Returns true for one that is.
    fn admit(&self, test: &Arc<Test>, choice: Choice) -> bool {
        let Pipeline { options, recorder, .. } = self.pipeline;
        let report = |status, reason| {
            recorder.judged(TestResult::new(test.clone(), self.setup.checker, status, reason))
        };
        match (choice, options.action) {
            (Choice::Run, Action::List) => report(Status::NotRun, None),
            (Choice::Run, _) => return true,
            (Choice::Skip(reason), Action::List) => report(Status::NotRun, Some(reason)),
            (Choice::Skip(reason), _) => report(Status::Skipped, Some(reason)),
            (Choice::Deferred, _) => recorder.outcome().deferred += 1,
            (Choice::Unwanted, _) => {}
        }
        false
    }

    fn debug(&self, jobs: &[Job]) -> Result<()> {
        let recorder = self.pipeline.recorder;
        match jobs {
            [] => Ok(()),
            [job] => {
                recorder.terminal.end();
                run::debug(&self.setup, self.program.clone(), job.case, |note| recorder.note(note))?;
                let reason = Some("ran under the debugger, with no verdict".into());
                recorder.judged(TestResult::new(
                    job.case.test.clone(),
                    self.setup.checker,
                    Status::NotRun,
                    reason,
                ));
                Ok(())
            }
            _ => Err(Error::usage(format!("--debug runs one test, and {} match", jobs.len()))
                .with_help(format!("give one test's id, such as {}", jobs[0].case.test.id))),
        }
    }
}
