//! Takes one command through the stages: for each checker, for each package, for each suite.

mod conclusion;
mod options;
mod prebuilt;
mod recorder;
mod suite;

use std::time::Instant;

pub use options::{Action, Kind, Options};

use crate::build::{Additions, StandIn};
use crate::caps::{self, Capability};
use crate::checker::Checker;
use crate::error::Result;
use crate::exit::Exit;
use crate::host::Host;
use crate::package::{Describer, Member, Project, Suite};
use crate::report::terminal::Terminal;
use crate::run::Observer;
use crate::select::Selector;
use crate::toolchain::{self, Compiler, Dub};
use recorder::Recorder;

/// What every suite of one command shares.
struct Pipeline<'a> {
    host: &'a Host,
    options: &'a Options,
    recorder: &'a Recorder<'a>,
    dub: Dub,
    project: Project,
}

pub fn run(options: &Options, terminal: &Terminal) -> Exit {
    let (started, recorder) = (Instant::now(), Recorder::new(options, terminal));
    let host = Host::open();
    if let Err(error) = host.as_ref().map_err(Clone::clone).and_then(|host| check(host, options, &recorder)) {
        recorder.error(error);
    }
    conclusion::conclude(host.as_ref().ok(), options, &recorder, started.elapsed())
}

fn check(host: &Host, options: &Options, recorder: &Recorder) -> Result<()> {
    let mut checkers = vec![];
    for kind in &options.kinds {
        match kind {
            Kind::Checker(checker) => checkers.push(*checker),
            Kind::Absent(absent) => recorder.unavailable(absent.name, absent.error()),
        }
    }
    if let Some(binary) = &options.binary {
        return checkers
            .into_iter()
            .try_for_each(|checker| prebuilt::check(host, options, recorder, checker, binary));
    }
    if checkers.is_empty() {
        return Ok(());
    }
    let root = Project::find_root(&options.request)?;
    recorder.outcome().root = root.clone();
    let dub = Dub::find(options.dub.as_deref())?;
    let project = Project::load(host, &dub, root, &options.request)?;
    if !project.left_out.is_empty() {
        recorder
            .note(&format!("sub-packages not covered (add --workspace): {}", project.left_out.join(", ")));
    }
    if let Some(seed) = options.scheduling.shuffle {
        recorder.note(&format!("the order is that of --shuffle={seed}"));
    }
    let pipeline = Pipeline { host, options, recorder, dub, project };
    checkers
        .into_iter()
        .take_while(|_| !recorder.has_seen_enough())
        .try_for_each(|checker| pipeline.check(checker))
}

impl Pipeline<'_> {
    /// Fails only when the whole command must stop.
    fn check(&self, checker: Checker) -> Result<()> {
        let Self { host, options, recorder, project, .. } = self;
        recorder.terminal.begin(&format!("preparing {checker}"), None);
        let compilers =
            toolchain::compilers(host, options.compiler.as_deref(), Some(&self.dub), &project.root);
        let chosen = compilers.and_then(|compilers| caps::choose(host, compilers, checker));
        host.supervisor.check_stopped()?;
        match chosen {
            Ok((compiler, Capability::Works(_))) => return self.check_with(checker, &compiler),
            Ok((_, Capability::Never(reason))) => recorder.skip(checker, reason),
            Ok((_, Capability::Broken(error))) | Err(error) => recorder.unavailable(checker.name(), error),
        }
        Ok(())
    }

    fn check_with(&self, checker: Checker, compiler: &Compiler) -> Result<()> {
        let Self { options, recorder, project, .. } = self;
        recorder.begin(checker, &compiler.to_string());
        let mut selector =
            Selector::new(&options.selection, checker, &project.root, options.scheduling.isolate);
        for member in project.members.iter().take_while(|_| !recorder.has_seen_enough()) {
            recorder.terminal.begin(&format!("building {}", member.name), None);
            let mut check = |suite: &Suite| self.check_suite(checker, compiler, suite, &mut selector);
            let checked = self
                .suites(member, checker, compiler)
                .and_then(|suites| suites.iter().try_for_each(&mut check));
            self.host.supervisor.check_stopped()?;
            checked.unwrap_or_else(|error| recorder.error(error));
        }
        Ok(())
    }

    fn suites(&self, member: &Member, checker: Checker, compiler: &Compiler) -> Result<Vec<Suite>> {
        let Self { host, dub, project: Project { root, .. }, .. } = self;
        // The stand-in changes nothing here, but remembers the compiler's answer to dub's probe.
        let stand_in = StandIn::install(host, compiler, Additions::default(), compiler.identity)?;
        let command = stand_in.give_to(dub.command(root).arg("describe"));
        Suite::plan(Describer { host, dub, compiler, root, command }, member, &self.options.request, checker)
    }
}
