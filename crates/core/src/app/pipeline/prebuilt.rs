//! `--binary`: checks a program that is already built, with no dub and no compiler.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Suppressors;
use super::recorder::Recorder;
use crate::app::options::{Options, Settings};
use crate::base::error::{Error, OnPath, Result};
use crate::base::host::Host;
use crate::base::process::Command;
use crate::checker::{Setup, Subject};
use crate::dlang::symbolize::Symbolizer;
use crate::stages::discover::Namer;
use crate::stages::run::{Judge, LiveReports, Run, Streams};

/// With no package to go by, the folder that the program runs in.
pub(super) fn root(options: &Options) -> Result<PathBuf> {
    let root = options.root.as_deref().unwrap_or(Path::new("."));
    root.canonicalize().on("open", root).map_err(Error::into_usage)
}

pub(super) fn check(
    host: &Host,
    options: &Options,
    recorder: &Recorder,
    suppressors: &Suppressors,
    settings: &Settings,
    binary: &Path,
) -> Result<()> {
    let (root, checker) = (recorder.outcome().root.clone(), settings.checker);
    let program = std::path::absolute(binary).on("open", binary).map_err(Error::into_usage)?;
    crate::stages::discover::check_is_program(&program).map_err(Error::into_usage)?;

    let setup = Setup { host, checker, checking: &settings.checking, subject: Subject::Prebuilt };
    if let Err(error) = (setup.definition().programs)() {
        recorder.unavailable(checker.name(), error);
        return Ok(());
    }
    let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
    recorder.begin(checker, &format!("{name}, as it was built"));
    recorder.unchecked("GC memory, and single tests: a prebuilt binary runs whole, with the stock collector");
    if let Some(what) = (checker.definition().unchecked_in_prebuilt)(&program) {
        recorder.unchecked(what);
    }
    let streams = if options.run { recorder.hand_over_terminal() } else { Streams::Captured };
    let judge =
        |suppressor| Judge::new(checker, Symbolizer::new(&root)).of_prebuilt().suppressing(suppressor);
    let (judge, live_judge) = (judge(&suppressors.counting), suppressors.live.as_ref().map(judge));
    let command = Command::new(program).args(&options.operands.arguments).in_folder(&root);
    let run = Run::new(setup, command, streams, &settings.scheduling, &judge, recorder)?;
    let namer = Namer::new(&root, &name);
    let whole = Arc::new(namer.group(&name, "main", None));
    let exit = LiveReports::of(&run).show_during(live_judge, || run.prebuilt(&whole, namer))?;
    recorder.outcome().program_exit = options.run.then_some(exit);
    Ok(())
}
