//! `--programs`: single-file programs, as one test each.
//!
//! They are chosen before anything is built, and then go through in batches. A batch builds on every core, and runs
//! only afterwards, so that no compiler takes time from a program that watches the clock.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::Pipeline;
use super::trial::{Trial, one_to_debug};
use crate::app::options::Action;
use crate::base::cache::Key;
use crate::base::error::{Error, OnPath, Result};
use crate::base::exit::Exit;
use crate::base::files::write_file;
use crate::base::sync::{cores, lock, side_by_side};
use crate::checker::Setup;
use crate::dlang::package::Suite;
use crate::dlang::toolchain::Compiler;
use crate::model::outcome::{Status, TestResult};
use crate::model::test::{Marks, Test, TestId};
use crate::stages::build::{Built, Runtime};
use crate::stages::run::{Observer, ProgramObserver, Rounds, Run, Streams, shuffle};
use crate::stages::select::{Choice, History, Selector};

/// Each program that is built keeps a dub waiting until it has run.
const BATCH: usize = 16;

/// Where the builds are kept, counted from the root.
const BUILDS: &str = ".dub/build/dub-sanitize-programs";

struct Program<'a> {
    test: Arc<Test>,
    suite: Suite,
    prepared: Arc<(Setup<'a>, Runtime)>,
}

impl Pipeline<'_> {
    /// Whether each filter is exactly the id of a program, so that no unittest need be built.
    pub(super) fn names_only_programs(&self) -> bool {
        let filters = &self.options.operands.filters;
        let is_program =
            |filter: &String| self.settings.programs.iter().any(|file| file.as_os_str() == &**filter);
        !filters.is_empty() && filters.iter().all(is_program)
    }

    /// Returns the keys of the baselines that the programs have left for `--changed`, if all of them have.
    pub(super) fn check_programs(
        &self,
        compiler: &Compiler,
        selector: &mut Selector,
    ) -> Result<Option<Vec<Key>>> {
        let Self { host, options, settings, recorder, project, .. } = self;
        if settings.programs.is_empty() || options.action() == Action::Debug && !self.names_only_programs() {
            return Ok(Some(vec![]));
        }
        let build = (&project.root, &settings.request.dub_args, settings.checker, compiler.identity);
        let history_key = Key::of_this_build(("history of programs", build, self.options_key()));
        let history: Option<History> = host.cache.get_value(history_key);
        let all: Vec<_> =
            settings.programs.iter().map(|file| Arc::new(test_for(&project.name, file))).collect();
        let tests: Vec<&Test> = all.iter().map(|test| &**test).collect();
        let choices = selector.choose_programs(&tests, history.as_ref());
        let due =
            choices.iter().filter(|choice| !matches!(choice, Choice::Skip(_) | Choice::SkipDeferred)).count();
        let admitted = all.iter().zip(choices).filter(|(test, choice)| self.admit(test, choice.clone()));
        let mut chosen: Vec<_> = admitted.map(|(test, _)| test.clone()).collect();
        if chosen.is_empty() {
            return Ok(None);
        }
        if options.action() == Action::Debug {
            one_to_debug(&chosen, |test| test)?;
            return self.check_chosen(compiler, &chosen).map(|_| None);
        }
        if let Some(seed) = settings.scheduling.shuffle {
            shuffle(&mut chosen, seed, |test| &test.id);
        }

        // Should this run be killed, or fail outside its programs, the next one reruns them all.
        host.cache.remove(history_key);
        let before = recorder.outcome().tally();
        let baselines = self.check_chosen(compiler, &chosen)?;
        let outcome = recorder.outcome();
        if !outcome.has_failed_outside_tests_since(before) {
            let judged =
                outcome.tests[before.tests..].iter().filter(|result| result.status != Status::NotRun);
            let ran: Vec<_> = judged.map(|result| (&result.test.id, !result.status.is_failure())).collect();
            host.cache.put_value(history_key, &history.unwrap_or_default().after(&tests, &ran));
        }
        Ok((baselines.len() == due).then_some(baselines))
    }

    /// Accounts for each of `chosen`, and returns the keys of the baselines that they leave.
    fn check_chosen(&self, compiler: &Compiler, chosen: &[Arc<Test>]) -> Result<Vec<Key>> {
        let Self { settings, recorder, .. } = self;
        let (folder, _turn) = self.claim_builds_folder()?;
        let programs = self.plan(compiler, chosen, &folder)?;
        let has_commands = programs.iter().any(|program| program.suite.has_commands);
        if has_commands {
            tracing::info!(
                "taking one program at a time, as a recipe has commands, which may write to any file"
            );
        }
        let mut baselines = vec![];
        for batch in programs.chunks(if has_commands { 1 } else { BATCH }) {
            recorder.terminal.begin("building programs", Some(batch.len()));
            let built = on_workers(cores(), batch, |program| {
                let (setup, runtime) = &*program.prepared;
                let built = self.may_go_on().then(|| self.build(setup, &program.suite, runtime));
                recorder.terminal.step();
                (program, built)
            });
            let steps = (!settings.scheduling.stream_output).then_some(batch.len());
            steps.map_or_else(
                || recorder.terminal.end(),
                |steps| recorder.terminal.begin("programs", Some(steps)),
            );
            // Programs often share a port or a file, which no isolation parts.
            let left = on_workers(settings.scheduling.jobs.unwrap_or(1), built, |(program, built)| {
                let checked = match built {
                    Some(Ok(built)) if self.may_go_on() => self.check_program(program, built),
                    Some(Err(error)) => Err(error),
                    _ => {
                        self.pass_over(&program.test);
                        return None;
                    }
                };
                checked.map_err(|error| self.charge(&program.test, error)).ok()
            });
            baselines.extend(left.into_iter().flatten());
        }
        recorder.terminal.end();
        Ok(baselines)
    }

    /// The folder for the builds, and the lock that makes other runs in this package wait.
    fn claim_builds_folder(&self) -> Result<(PathBuf, File)> {
        let Self { host, recorder, project, .. } = self;
        let (root, kept) = (&project.root, project.root.join(BUILDS));
        let turn = File::open(root).on("open", root)?;
        if turn.try_lock().is_err() {
            recorder.note(&format!("waiting for another run in {}", root.display()));
            host.supervisor.while_blocked(|| turn.lock()).on("lock", root)?;
        }
        // Newer dubs make no `.dub`, so the package may not have git ignore it.
        let folder = write_file(&kept.join(".gitignore"), "*\n").map(|()| kept).or_else(|cause| {
            tracing::warn!("the programs' builds will not be kept: {cause}");
            host.new_folder("programs")
        });
        Ok((folder?, turn))
    }

    /// A program that dub cannot plan gets its verdict here.
    fn plan(&self, compiler: &Compiler, chosen: &[Arc<Test>], builds: &Path) -> Result<Vec<Program<'_>>> {
        self.recorder.terminal.begin("preparing programs", None);
        let (mut programs, mut runtimes) = (vec![], HashMap::new());
        for test in chosen {
            if !self.may_go_on() {
                self.pass_over(test);
                continue;
            }
            let (file, folder) = (Path::new(&test.id.0), builds.join(Key::of(&test.id).to_string()));
            match Suite::of_program(self.describer(compiler)?, file, &self.settings.request.dub_args, folder)
            {
                Ok(suite) => {
                    let prepared = match runtimes.entry((suite.better_c, suite.coverage)) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(new) => new.insert(Arc::new(self.prepare(compiler, &suite)?)),
                    };
                    programs.push(Program { test: test.clone(), suite, prepared: prepared.clone() });
                }
                // A mistake in its recipe is the program's own.
                Err(error) if error.exit == Exit::Usage => {
                    self.charge(test, Error { exit: Exit::BuildFailed, ..error })
                }
                Err(error) => self.charge(test, error),
            }
        }
        Ok(programs)
    }

    /// Returns the key of the baseline that it leaves.
    fn check_program(&self, Program { test, suite, prepared }: &Program, built: Built) -> Result<Key> {
        let (recorder, (setup, runtime)) = (self.recorder, &**prepared);
        let trial = self.trial(*setup, runtime, suite, &built);
        self.account_for_weakening(&trial)?;
        let (baseline, mut has_failed) = (trial.baseline_key(), false);
        let is_debugging = self.options.action() == Action::Debug;
        let tracked = match if is_debugging { None } else { trial.tracker()? } {
            Some(tracker) if tracker.has_passed_unchanged(&test.id) => {
                self.admit(test, Choice::Unaffected);
                tracker.finish(1, &[], &[&test.id])
            }
            tracker => {
                let result = if is_debugging { trial.debug(test, None)? } else { self.repeat(&trial, test) };
                has_failed = result.status.is_failure();
                let ran = (result.status != Status::NotRun).then_some((&test.id, !has_failed));
                recorder.judged(result);
                tracker.map_or(Ok(()), |tracker| tracker.finish(1, ran.as_slice(), &[]))
            }
        };
        match tracked.and(self.host.supervisor.check_stopped()).and_then(|()| built.finish(has_failed.into()))
        {
            Ok(log) => recorder.log(&log),
            Err(error) => recorder.error(error),
        }
        Ok(baseline)
    }

    fn repeat(&self, trial: &Trial, test: &Arc<Test>) -> TestResult {
        let (planned, mut rounds) = (self.settings.scheduling.extra_rounds + 1, Rounds::default());
        for _ in 0..planned {
            let observer = ProgramObserver::new(test, self.recorder);
            // The verdict is taken in any case, since the findings so far must not be lost.
            self.run_once(trial, test, &observer).unwrap_or_else(|error| self.recorder.error(error));
            rounds.add(observer.verdict(self.settings.checker));
            if rounds.is_over() || !self.may_go_on() || self.options.fail_fast && rounds.failure().is_some() {
                break;
            }
        }
        rounds
            .verdict(planned)
            .unwrap_or_else(|| TestResult::stopped_early(test.clone(), self.settings.checker))
    }

    fn run_once(&self, trial: &Trial, test: &Arc<Test>, observer: &ProgramObserver) -> Result<()> {
        let scheduling = &self.settings.scheduling;
        let run =
            Run::new(trial.setup, trial.program()?, Streams::Captured, scheduling, &trial.judge, observer)?;
        // A program may do all its work in a module constructor, and never give our runtime control.
        if let ControlFlow::Continue(startup) = run.start_through_main(test, 1, trial.namer())? {
            startup.unchecked.iter().for_each(|what| self.recorder.unchecked(what));
            // This proves that it is instrumented.
            trial.discover(&startup)?;
            run.own_way(test, 1, trial.namer())?;
        }
        Ok(())
    }

    /// A program that does not build fails alone. Any other error is the run's.
    fn charge(&self, test: &Arc<Test>, error: Error) {
        let result = |status| {
            TestResult::new(test.clone(), self.settings.checker, status, Some(error.message.clone()))
        };
        if error.exit == Exit::BuildFailed {
            self.recorder.judged(TestResult {
                output: error.detail.clone().unwrap_or_default(),
                ..result(Status::Failed)
            });
        } else {
            self.recorder.judged(result(Status::NotRun));
            self.recorder.error(error);
        }
    }

    fn pass_over(&self, test: &Arc<Test>) {
        self.recorder.judged(TestResult::stopped_early(test.clone(), self.settings.checker));
    }

    fn may_go_on(&self) -> bool {
        !self.recorder.has_seen_enough() && self.host.supervisor.check_stopped().is_ok()
    }
}

/// Each program is a module of its own, so that `--partition` and `--rerun-failed` take it by itself.
fn test_for(package: &str, file: &Path) -> Test {
    let path = file.to_string_lossy().into_owned();
    Test {
        id: TestId(path.clone()),
        package: package.to_owned(),
        module: path,
        file: Some(file.to_owned()),
        line: None,
        marks: Marks::default(),
    }
}

/// Does `work` for each of `inputs`, at most `workers` at a time, and returns the results in order.
fn on_workers<I: Send, T: Send>(
    workers: usize,
    inputs: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    let inputs = Vec::from_iter(inputs.into_iter().enumerate());
    let (workers, queue) = (workers.min(inputs.len()), Mutex::new(inputs.into_iter()));
    let serve = |_| {
        std::iter::from_fn(|| lock(&queue).next()).map(|(at, input)| (at, work(input))).collect::<Vec<_>>()
    };
    let mut results: Vec<_> = side_by_side(0..workers, serve).into_iter().flatten().collect();
    results.sort_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}
