//! Takes one command through the stages: for each checker, for each package, for each suite; then the programs.

mod conclusion;
mod prebuilt;
mod programs;
mod recorder;
mod suite_run;
mod suppressions;
mod trial;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use crate::app::config::{self, Config};
use crate::app::options::{Action, Kind, Options, Settings};
use crate::app::probe::{self, Capability};
use crate::base::cache::Key;
use crate::base::error::Result;
use crate::base::exit::Exit;
use crate::base::host::Host;
use crate::dlang::package::{Describer, Member, Project, Suite};
use crate::dlang::symbolize::Symbolizer;
use crate::dlang::toolchain::{self, Compiler, Dub};
use crate::model::checker::Checker;
use crate::model::outcome::{Status, TestResult};
use crate::model::test::Test;
use crate::report::terminal::Terminal;
use crate::stages::build::{Additions, CompilerWrapper};
use crate::stages::changed::{Baselines, Change};
use crate::stages::run::{Judge, Observer};
use crate::stages::select::{Choice, Selector};
use crate::stages::suppress::Suppressor;
use recorder::Recorder;

/// What every suite of one checker shares.
struct Pipeline<'a> {
    host: &'a Host,
    options: &'a Options,
    settings: &'a Settings,
    recorder: &'a Recorder<'a>,
    suppressors: &'a Suppressors,
    dub: &'a Dub,
    project: &'a Project,
    /// What `--changed` asks about.
    change: Option<&'a Change<'a>>,
    /// Our configuration and the suppression files.
    settings_files: &'a [PathBuf],
}

struct Suppressors {
    /// Its matches are the run's.
    counting: Arc<Suppressor>,
    /// Under `--run`, a copy for the findings that are shown as they happen.
    live: Option<Arc<Suppressor>>,
}

/// Carries out a command that runs tests, from its options to its exit code.
pub fn run_tests(options: &Options, terminal: &Terminal) -> Exit {
    let (started, recorder) = (Instant::now(), Recorder::new(options, terminal));
    let host = Host::open();
    let checked = match &host {
        Ok(host) => check(host, options, &recorder),
        Err(error) => Err(error.clone()),
    };
    if let Err(error) = checked {
        recorder.error(error);
    }
    conclusion::conclude(host.as_ref().ok(), options, &recorder, started.elapsed())
}

fn check(host: &Host, options: &Options, recorder: &Recorder) -> Result<()> {
    let mut checkers = vec![];
    for kind in &options.operands.kinds {
        match kind {
            Kind::Checker(checker) => checkers.push(*checker),
            Kind::Unsupported(absent) => recorder.unavailable(absent.name, absent.error()),
        }
    }
    if checkers.is_empty() && !options.operands.kinds.is_empty() {
        return Ok(());
    }
    let root = match options.binary {
        Some(_) => prebuilt::root(options)?,
        None => Project::find_root(&options.request())?,
    };
    recorder.outcome().root = root.clone();
    let config = Config::load(&root)?;
    let checkers = if checkers.is_empty() { config.kinds() } else { &checkers };
    let resolve = |&checker: &Checker| Settings::resolve(checker, config.options(checker), options, &root);
    let runs = checkers.iter().map(resolve).collect::<Result<Vec<_>>>()?;
    let change = options.changed.as_ref().map(|revision| Change::since(host, &root, revision)).transpose()?;
    if let Some(change) = &change {
        let baselines: Vec<_> = runs.iter().map(|settings| baselines(options, settings, &root)).collect();
        if change.is_empty() || Baselines::rule_out(&baselines, &host.cache, change, &root)? {
            recorder.note("no change can affect a test, so there is nothing to do");
            return Ok(());
        }
    }
    let gather = || suppressions::gather(options, &config, &root).map(Arc::new);
    let suppressors = Suppressors { counting: gather()?, live: options.run.then(gather).transpose()? };

    let covered_all = match &options.binary {
        Some(binary) => {
            let check = |settings| prebuilt::check(host, options, recorder, &suppressors, settings, binary);
            runs.iter().try_for_each(check).map(|()| false)
        }
        None => {
            let named =
                options.suppressions.iter().chain(config.suppression_files()).flat_map(std::path::absolute);
            let settings_files: Vec<_> = named.chain([root.join(config::FILE_NAME)]).collect();
            check_project(host, options, &runs, recorder, &suppressors, change.as_ref(), &settings_files)
        }
    };
    conclusion::refuse_skips(&runs, recorder);
    suppressions::account(&suppressors.counting, options, &runs, covered_all == Ok(true), recorder);
    if let Err(error) = suppressions::save(host, &suppressors.counting, &config, &root, recorder) {
        recorder.error(error);
    }
    covered_all.map(drop)
}

/// The baselines that a run with these `options` and `settings` leaves.
fn baselines(options: &Options, settings: &Settings, root: &Path) -> Baselines {
    let toolchain = (&options.compiler, std::env::var_os("DC"), std::env::var_os("DFLAGS"));
    Baselines(Key::of_this_build((
        "baselines",
        root,
        &settings.request,
        &settings.programs,
        settings.checker,
        toolchain,
        &options.operands.arguments,
    )))
}

/// Returns whether every package of the project was covered.
fn check_project(
    host: &Host,
    options: &Options,
    runs: &[Settings],
    recorder: &Recorder,
    suppressors: &Suppressors,
    change: Option<&Change>,
    settings_files: &[PathBuf],
) -> Result<bool> {
    let dub = &Dub::find(options.dub.as_deref())?;
    let root = recorder.outcome().root.clone();
    let project = &Project::load(host, dub, root, &options.request())?;
    runs.iter().try_for_each(|settings| project.check_default_config(&settings.request))?;
    if !project.left_out.is_empty() {
        recorder
            .note(&format!("sub-packages not covered (add --workspace): {}", project.left_out.join(", ")));
    }
    if let Some(seed) = options.shuffle {
        recorder.note(&format!("the order is that of --shuffle={}", seed.0));
    }
    for settings in runs.iter().take_while(|_| !recorder.has_seen_enough() && !recorder.was_stopped()) {
        Pipeline { host, options, settings, recorder, suppressors, dub, project, change, settings_files }
            .check(settings.checker)?;
    }
    Ok(project.left_out.is_empty() && options.packages.is_empty())
}

impl Pipeline<'_> {
    /// Fails only when the whole command must stop.
    fn check(&self, checker: Checker) -> Result<()> {
        let Self { host, options, recorder, project, .. } = self;
        recorder.terminal.begin(&format!("preparing {checker}"), None);
        let compilers =
            toolchain::compilers(host, options.compiler.as_deref(), Some(self.dub), &project.root);
        let chosen = compilers
            .and_then(|compilers| probe::choose(host, compilers, checker, self.settings.checking.collector));
        host.supervisor.check_stopped()?;
        match chosen {
            Ok((compiler, Capability::Works(_))) => return self.check_with(checker, &compiler),
            Ok((_, Capability::Never(reason))) => recorder.skip(checker, reason),
            Ok((_, Capability::Broken(error))) | Err(error) => recorder.unavailable(checker.name(), error),
        }
        Ok(())
    }

    fn check_with(&self, checker: Checker, compiler: &Compiler) -> Result<()> {
        let Self { options, settings, recorder, project, .. } = self;
        recorder.begin(checker, &compiler.to_string());
        let mut selector =
            Selector::new(&settings.selection, checker, &project.root, settings.scheduling.isolate);
        let (cache, baselines) = (&self.host.cache, baselines(options, settings, &project.root));
        // The shares of a partition depend on every test, wanted or not.
        let needs_unittests = !self.names_only_programs() || options.partition.is_some();
        let (mut suites, mut is_whole) = (vec![], needs_unittests);
        baselines.forget(cache);
        for member in project.members.iter().filter(|_| needs_unittests) {
            if recorder.has_seen_enough() {
                return Ok(());
            }
            recorder.terminal.begin(&format!("building {}", member.name), None);
            let check = |suite: &Suite| self.check_suite(compiler, suite, &mut selector);
            let checked: Result<Vec<Key>> =
                self.suites(member, checker, compiler).and_then(|suites| suites.iter().map(check).collect());
            self.host.supervisor.check_stopped()?;
            is_whole &= checked.is_ok();
            checked.map_or_else(|error| recorder.error(error), |keys| suites.extend(keys));
        }
        let programs = self.check_programs(compiler, &mut selector);
        self.host.supervisor.check_stopped()?;
        match programs {
            Ok(Some(programs)) if is_whole => baselines.set(cache, &[suites, programs].concat()),
            Ok(_) => {}
            Err(error) => recorder.error(error),
        }
        Ok(())
    }

    fn suites(&self, member: &Member, checker: Checker, compiler: &Compiler) -> Result<Vec<Suite>> {
        Suite::plan(self.describer(compiler)?, member, &self.settings.request, &format!("san-{checker}"))
    }

    fn describer<'a>(&'a self, compiler: &'a Compiler) -> Result<Describer<'a>> {
        let Self { host, dub, project: Project { root, .. }, .. } = self;
        // The compiler wrapper changes nothing here, but remembers the compiler's answer to dub's probe.
        let wrapper = CompilerWrapper::install(host, compiler, Additions::default(), compiler.identity)?;
        Ok(Describer {
            host,
            dub,
            compiler,
            root,
            command: wrapper.give_to(dub.command(root).arg("describe")),
        })
    }

    fn judge(&self, suppressor: &Arc<Suppressor>) -> Judge {
        Judge::new(self.settings.checker, Symbolizer::new(&self.project.root)).suppressing(suppressor)
    }

    /// A pass with leaks turned off, say, is no pass with them on.
    fn options_key(&self) -> Key {
        let Self { options, settings, .. } = self;
        Key::of((
            format!("{:?}", settings.checking),
            settings.scheduling.isolate,
            &options.operands.arguments,
        ))
    }

    /// Accounts for a test that is not to run. Returns true for one that is.
    fn admit(&self, test: &Arc<Test>, choice: Choice) -> bool {
        let Self { options, settings, recorder, .. } = self;
        let report =
            |status, reason| recorder.judged(TestResult::new(test.clone(), settings.checker, status, reason));
        match (choice, options.action()) {
            (Choice::Run, Action::List) => report(Status::NotRun, None),
            (Choice::Run, _) => return true,
            (Choice::Skip(reason), Action::List) => report(Status::NotRun, Some(reason)),
            (Choice::Skip(reason), _) => report(Status::Skipped, Some(reason)),
            (Choice::Deferred | Choice::SkipDeferred | Choice::Unaffected, _) => {
                recorder.outcome().deferred += 1
            }
            (Choice::Unwanted, _) => {}
        }
        false
    }
}
