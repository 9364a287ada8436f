//! A suite that has been built: starts it, finds its tests, chooses among them, and runs them.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::Pipeline;
use crate::app::options::Action;
use crate::base::cache::Key;
use crate::base::error::{Error, Result};
use crate::base::exit::Exit;
use crate::base::process::Command;
use crate::base::sync::lock;
use crate::checker::Setup;
use crate::dlang::package::{Main, Suite};
use crate::dlang::toolchain::Compiler;
use crate::model::outcome::{Status, Tally, TestResult};
use crate::model::test::Test;
use crate::stages::build::Built;
use crate::stages::changed::{Reach, Tracked, Tracker};
use crate::stages::discover::{Binary, Case, Discovery, Namer, Runner, Survey, discover};
use crate::stages::run::{
    self, Attendance, Job, Judge, LiveReports, Neighbours, Observer, Run, Startup, Streams,
};
use crate::stages::select::{Choice, Earlier, History, Selector};

pub(super) struct Trial<'a> {
    pub pipeline: &'a Pipeline<'a>,
    pub setup: Setup<'a>,
    pub compiler: &'a Compiler,
    pub suite: &'a Suite,
    pub built: &'a Built<'a>,
    pub proof: Option<&'static str>,
    pub judge: Judge,
}

/// Each test of a suite, with what was decided about it.
type Choices = Vec<(Arc<Test>, Choice)>;

impl<'a> Trial<'a> {
    pub(super) fn run(&self, selector: &mut Selector) -> Result<()> {
        let Pipeline { host, options, settings, recorder, suppressors, .. } = self.pipeline;
        let history: Option<History> = host.cache.get_value(self.history_key());
        let tracker = if options.run { None } else { self.tracker()? };
        if options.action() == Action::Run {
            // Should this run be killed, or fail outside its tests, the next one reruns everything.
            host.cache.remove(self.history_key());
        }

        let streams =
            if self.suite.main == Main::Program { recorder.hand_over_terminal() } else { Streams::Captured };
        let run =
            Run::new(self.setup, self.program()?, streams, &settings.scheduling, &self.judge, *recorder)?;
        let live_judge = suppressors.live.as_ref().map(|suppressor| self.pipeline.judge(suppressor));
        LiveReports::of(&run).show_during(live_judge, || self.carry_out(run, selector, history, tracker))
    }

    fn carry_out(
        &self,
        run: Run,
        selector: &mut Selector,
        history: Option<History>,
        mut tracker: Option<Tracker>,
    ) -> Result<()> {
        let recorder = self.pipeline.recorder;
        let before = recorder.outcome().tally();
        let ControlFlow::Continue(startup) = self.start(&run, before)? else {
            return tracker.map_or(Ok(()), |tracker| tracker.finish(1, &[], &[]));
        };
        startup.unchecked.iter().for_each(|what| recorder.unchecked(what));
        let (found, reach) = match &mut tracker {
            Some(tracker) => tracker.unwatched(startup.forkable, |tracker| {
                let found = self.discover(&startup)?;
                let reach = tracker.reach(&found.constructors);
                Result::Ok((found, reach))
            })?,
            None => (self.discover(&startup)?, None),
        };
        let Discovery { mut cases, runner, .. } = found;
        let unreached = match reach {
            Some(Reach::AllBut(unreached)) => Some(unreached),
            Some(Reach::Everything(reason)) => {
                recorder.note(&format!("every test runs, as {reason}"));
                None
            }
            None => None,
        };

        selector.number(&mut cases);
        let earlier = Earlier { history: history.as_ref(), unreached: unreached.as_ref() };
        let choices = match runner {
            Runner::Own => vec![self.run_whole(run, &cases, selector, earlier)?],
            _ => self.run_each(run, &cases, runner, selector, earlier)?,
        };
        self.remember(&choices, before, history, tracker)
    }

    /// Leaves what `--rerun-failed` and `--changed` need to know of this run.
    fn remember(
        &self,
        choices: &Choices,
        before: Tally,
        history: Option<History>,
        tracker: Option<Tracker>,
    ) -> Result<()> {
        let Pipeline { host, options, recorder, .. } = self.pipeline;
        if options.action() != Action::Run {
            tracker.into_iter().for_each(Tracker::restore);
            return Ok(());
        }
        let chosen = |wanted: Choice| {
            choices.iter().filter(move |(_, choice)| *choice == wanted).map(|(test, _)| &test.id)
        };
        let outcome = recorder.outcome();
        let (results, run_ids) =
            (&outcome.tests[before.tests..], chosen(Choice::Run).collect::<HashSet<_>>());
        // Any test may be behind a failure outside the tests, or one that a whole run charged to a part of it.
        let is_in_doubt = outcome.has_failed_outside_tests_since(before)
            || results.iter().any(|result| result.status.is_failure() && !run_ids.contains(&result.test.id));
        let ran: Vec<_> = results
            .iter()
            .filter(|result| run_ids.contains(&result.test.id) && result.status != Status::NotRun)
            .map(|result| (&result.test.id, !result.status.is_failure() && !is_in_doubt))
            .collect();
        if !is_in_doubt {
            let tests: Vec<&Test> = choices.iter().map(|(test, _)| &**test).collect();
            host.cache.put_value(self.history_key(), &history.unwrap_or_default().after(&tests, &ran));
        }
        let runnable =
            choices.iter().filter(|(_, choice)| !matches!(choice, Choice::Skip(_) | Choice::SkipDeferred));
        let carried: Vec<_> = chosen(Choice::Unaffected).collect();
        tracker.map_or(Ok(()), |tracker| tracker.finish(runnable.count(), &ran, &carried))
    }

    pub(super) fn baseline_key(&self) -> Key {
        let Suite { dub_args, only_file, .. } = self.suite;
        let suite = (&self.pipeline.project.root, dub_args, only_file);
        Key::of_this_build(("baseline", suite, self.setup.checker, self.compiler.identity))
    }

    fn history_key(&self) -> Key {
        Key::of(("history", self.baseline_key(), self.pipeline.options_key()))
    }

    pub(super) fn tracker(&self) -> Result<Option<Tracker<'a>>> {
        let Pipeline { host, project, change, settings_files, .. } = *self.pipeline;
        let (key, options) = (self.baseline_key(), self.pipeline.options_key());
        let (root, suite, build) = (&project.root, self.suite, &self.built.inputs);
        Tracker::start(host, change, &Tracked { key, root, suite, build, settings_files, options })
    }

    fn survey(&self) -> Result<Survey> {
        Survey::of(&self.pipeline.host.cache, &self.built.program.program)
    }

    /// The command that starts the binary.
    pub(super) fn program(&self) -> Result<Command> {
        let program = self.built.program.clone().args(&self.pipeline.options.operands.arguments);
        let entry = if self.suite.main == Main::Tests { self.survey()?.unit_threaded_entry } else { None };
        Ok(match entry {
            Some(offset) => program.env("DUB_SANITIZE_UNIT_THREADED", offset.to_string()),
            None => program,
        })
    }

    /// Starts the binary. It breaks off if its `main` has run to its end without our runtime getting control.
    fn start(&self, run: &Run, before: Tally) -> Result<ControlFlow<(), Startup>> {
        let has_own_main = matches!(self.suite.main, Main::Program | Main::Tests) && !self.suite.better_c;
        let survey = if has_own_main { Some(self.survey()?) } else { None };
        let is_tests = self.suite.main == Main::Tests;
        let Some(survey) = survey.filter(|it| !it.has_d_main || is_tests && it.unit_threaded_entry.is_some())
        else {
            return run.start().map(ControlFlow::Continue);
        };
        if is_tests {
            run.take_attendance(&survey.tests)?;
        }
        let namer = self.namer();
        let whole = Arc::new(namer.group(&self.suite.package, "main", None));
        match run.start_through_main(&whole, survey.tests.len(), namer)? {
            ControlFlow::Continue(startup) => return Ok(ControlFlow::Continue(startup)),
            ControlFlow::Break(_) if is_tests => self.check_attendance(run.attendance()?, before)?,
            ControlFlow::Break(exit) => self.pipeline.recorder.outcome().program_exit = Some(exit),
        }
        Ok(ControlFlow::Break(()))
    }

    pub(super) fn namer(&self) -> Namer<'a> {
        Namer::new(&self.pipeline.project.root, &self.suite.package)
    }

    pub(super) fn discover(&self, startup: &Startup) -> Result<Discovery> {
        let (suite, Pipeline { host, options, project, .. }) = (self.suite, self.pipeline);
        let binary = Binary {
            path: &self.built.program.program,
            root: &project.root,
            package: &suite.package,
            modules: (!suite.better_c).then_some(&startup.modules),
            // A runner in a main file is one that `dub test` leaves out.
            replaces_runner: startup.replaces_runner && !matches!(suite.main, Main::Maybe(_)),
            main_may_test: suite.main == Main::Tests,
            proof: self.proof,
        };
        let mut found = discover(&host.cache, &binary, &mut lock(&self.judge.symbolizer))?;
        if startup.unit_threaded_arguments.is_some() {
            found.adopt_unit_threaded(&startup.wrappers, &self.survey()?.wrapped_tests);
        }
        if let Some(only) = &suite.only_file {
            let only = only.canonicalize().ok();
            let real = |file: &std::path::PathBuf| project.root.join(file).canonicalize().ok();
            found.cases.retain(|case| case.test.file.as_ref().is_some_and(|file| real(file) == only));
        }
        // Arguments are for the runner that understands them.
        let has_arguments =
            !options.operands.arguments.is_empty() || startup.unit_threaded_arguments > Some(1);
        if suite.main == Main::Program
            || found.runner.is_parallel() && has_arguments && !found.cases.is_empty()
        {
            found.runner = Runner::Own;
        }
        Ok(found)
    }

    fn run_each(
        &self,
        run: Run,
        cases: &[Case],
        runner: Runner,
        selector: &mut Selector,
        earlier: Earlier,
    ) -> Result<Choices> {
        let Pipeline { options, settings, recorder, project, .. } = self.pipeline;
        let neighbours = Neighbours::new(cases, &project.root);
        let choices = selector.choose(cases, earlier);
        let mut jobs = vec![];
        for ((position, case), choice) in cases.iter().enumerate().zip(&choices) {
            if self.pipeline.admit(&case.test, choice.clone()) {
                jobs.push(Job { case, position });
            }
        }
        if options.action() == Action::Debug {
            run.each(&[], &neighbours, runner)?;
            drop(run);
            self.debug_one_of(&jobs)?;
        } else {
            if !settings.scheduling.stream_output {
                recorder.terminal.begin(self.setup.checker.name(), Some(jobs.len()));
            }
            run.each(&jobs, &neighbours, runner)?;
        }
        Ok(cases.iter().map(|case| case.test.clone()).zip(choices).collect())
    }

    /// Returns the test that stands for the whole suite.
    fn run_whole(
        &self,
        run: Run,
        cases: &[Case],
        selector: &mut Selector,
        earlier: Earlier,
    ) -> Result<(Arc<Test>, Choice)> {
        let Pipeline { options, recorder, .. } = self.pipeline;
        if options.action() == Action::Debug {
            return Err(Error::usage(
                "--debug needs a single test, and this package runs its tests its own way",
            ));
        }
        let (namer, package) = (self.namer(), &self.suite.package);
        let whole = Arc::new(namer.group(package, "main", None));
        let choice = selector.choose_whole(&whole, cases, earlier);
        if !self.pipeline.admit(&whole, choice.clone()) {
            return Ok((whole, choice));
        }
        if self.suite.main == Main::Program {
            let exit = run.own_way(&whole, 1, namer)?;
            recorder.outcome().program_exit = Some(exit);
            return Ok((whole, choice));
        }
        recorder.unchecked(&format!(
            "single tests: {package} has its own test runner, so it runs whole, and a finding is charged to the unittest in its stack"
        ));
        recorder.terminal.begin(&format!("running {package}"), None);
        let (before, survey) = (recorder.outcome().tally(), self.survey()?);
        run.take_attendance(&survey.tests)?;
        run.own_way(&whole, cases.len(), namer)?;
        // Only a `main` can be a test suite by itself.
        let has_no_tests = cases.is_empty() && !survey.has_tests && self.suite.main != Main::Tests;
        if has_no_tests && !recorder.outcome().has_failed_since(before) {
            return Err(Error::new(
                Exit::NoTests,
                format!("{package} has a test runner, and no unittest for it to run"),
            ));
        }
        self.check_attendance(run.attendance()?, before)?;
        Ok((whole, choice))
    }

    /// Fails if the package's own runner has passed without entering any of its unittests.
    fn check_attendance(
        &self,
        Attendance { listed, entered, is_unknown }: Attendance,
        before: Tally,
    ) -> Result<()> {
        let (recorder, package) = (self.pipeline.recorder, &self.suite.package);
        if entered == listed || recorder.outcome().has_failed_since(before) {
            return Ok(());
        }
        if entered > 0 {
            recorder.unchecked(&format!(
                "{} of the {listed} unittests, which {package}'s runner did not enter",
                listed - entered
            ));
            return Ok(());
        }
        Err(match is_unknown {
            true => Error::unavailable(format!("cannot tell whether the test runner of {package} entered any unittest"))
                .with_help("the system forbids a program to change its own code, as SELinux can; allow that for the tests"),
            false => Error::new(Exit::NoTests, format!("the test runner of {package} entered none of its unittests"))
                .with_help("check the runner, and any arguments that you pass to it after `--`"),
        })
    }

    fn debug_one_of(&self, jobs: &[Job]) -> Result<()> {
        let Some(job) = one_to_debug(jobs, |job| &job.case.test)? else { return Ok(()) };
        self.pipeline.recorder.judged(self.debug(&job.case.test, Some(job.case))?);
        Ok(())
    }

    /// With no `case`, `test` is the whole program.
    pub(super) fn debug(&self, test: &Arc<Test>, case: Option<&Case>) -> Result<TestResult> {
        let recorder = self.pipeline.recorder;
        recorder.terminal.end();
        run::debug(&self.setup, self.program()?, case, |note| recorder.note(note))?;
        let reason = Some("ran under the debugger, with no verdict".into());
        Ok(TestResult::new(test.clone(), self.setup.checker, Status::NotRun, reason))
    }
}

/// Fails if more than one test is `chosen`.
pub(super) fn one_to_debug<T>(chosen: &[T], test: impl Fn(&T) -> &Test) -> Result<Option<&T>> {
    match chosen {
        [first, _, ..] => Err(Error::usage(format!("--debug runs one test, and {} match", chosen.len()))
            .with_help(format!("give one test's id, such as {}", test(first).id))),
        _ => Ok(chosen.first()),
    }
}
