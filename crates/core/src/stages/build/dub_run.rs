//! Runs `dub test` up to the moment at which it starts the binary.
//!
//! Our runtime then says how it was started, and waits. dub takes that for the tests running, so the recipe's
//! `preRunCommands` and `postRunCommands` come before and after the runs that we make ourselves.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, ffi::OsStr, fs};

use super::c_twins::{Aged, Twins};
use super::shared_outputs::SharedOutputs;
use super::{Additions, BuildInputs, CompilerWrapper, Purpose, Runtime, flags};
use crate::base::artifact_backup::ArtifactBackup;
use crate::base::cache::Key;
use crate::base::capture::Capture;
use crate::base::error::{Error, OnPath, Result};
use crate::base::exit::Exit;
use crate::base::host::Host;
use crate::base::platform::linux;
use crate::base::process::{Child, Command, Environment};
use crate::dlang::package::{Main, Suite, TempBuild};
use crate::dlang::recipe::RECIPE_NAMES;
use crate::dlang::toolchain::Dub;
use crate::stages::protocol::{Channel, Event};
use crate::stages::protocol::{LAUNCH_VARIABLE, Message, Order};

/// The variable that tells dub where `--temp-build` is to build.
const TEMPORARY_FOLDER: &str = "TMPDIR";

/// A test binary in its place, with dub waiting for it.
pub(crate) struct Built<'a> {
    /// How dub would run it.
    pub program: Command,
    /// What dub and the compiler printed.
    pub log: String,
    /// Flags of the user's that were not applied.
    pub notes: Vec<String>,
    /// What the links had to take without instrumentation.
    pub unchecked: BTreeSet<String>,
    pub inputs: BuildInputs,
    /// The recipe's flags that take checks away.
    pub weakening_flags: BTreeSet<String>,
    // In this order, so that dub is dead before the user's files go back.
    dub: Child<'a>,
    channel: Channel,
    _backup: ArtifactBackup,
}

/// `waiting` is called when another run has a package that this one needs.
pub(crate) fn build<'a>(
    host: &'a Host,
    dub: &Dub,
    root: &Path,
    suite: &Suite,
    runtime: &Runtime,
    purpose: Purpose,
    waiting: impl FnMut(&Path),
) -> Result<Built<'a>> {
    let supervisor = &host.supervisor;
    let dflags = env::var("DFLAGS").ok();
    let (mut users_flags, dropped) = flags::sift_dflags(dflags.as_deref().unwrap_or_default());
    users_flags.extend(suite.extra_flags.iter().cloned());
    let twins = Twins { flags: runtime.instrumentation.c_flags.clone(), project: root.to_owned() };
    let wrapper = wrapper(host, suite, runtime, users_flags, twins.clone(), purpose)?;

    supervisor.restore_if_killed(&suite.targets);
    let mut backup = supervisor.while_blocked(|| ArtifactBackup::set_aside(&suite.targets, waiting))?;
    let mut channel = Channel::create(host.new_folder("dub")?)?;
    // With `--force`, every call reaches the compiler wrapper, which decides by content whether it has to run.
    let mut command = wrapper.give_to(dub.command(root).args(&suite.dub_args).arg("--quiet"));
    if !suite.dub_args.iter().any(|argument| argument == "--force" || argument == "-f") {
        command = command.arg("--force");
    }
    if let Some(TempBuild { folder, .. }) = &suite.temp_build {
        fs::create_dir_all(folder).on("create", folder)?;
        command = command.arg("--temp-build").env(TEMPORARY_FOLDER, folder);
    }
    let mut aged = Aged::default();
    if suite.has_commands && !twins.flags.is_empty() {
        command = wrapper.watch_gcc(command)?;
        let is_recipe =
            |file: &&PathBuf| RECIPE_NAMES.iter().any(|name| file.ends_with(name)) && file.exists();
        let packages: BTreeSet<_> =
            suite.recipe_files.iter().filter(is_recipe).filter_map(|file| file.parent()).collect();
        aged = Aged::in_folders(&host.cache, &twins, packages.into_iter());
    }
    let dub =
        supervisor.spawn(&command.clone().env(LAUNCH_VARIABLE, channel.folder()), channel.output_end()?)?;

    let (mut log, mut variables) = (Capture::roomy(), Environment::new());
    let (pid, program, folder) = loop {
        match channel.next(&dub.group, None, &mut |bytes| log.push(bytes))? {
            Event::Message(Message::Variable(pair)) => variables.extend(split_variable(&pair)),
            Event::Message(Message::Launched { pid, program, folder }) => break (pid, program, folder),
            Event::Message(_) | Event::Late => {}
            Event::Gone => {
                supervisor.check_stopped()?;
                let succeeded = dub.end().is_some_and(|status| status.success());
                let error = failure(suite, succeeded, &wrapper.unmask(&log.text()));
                return Err(error.with_command(wrapper.unmask(&command.to_string())));
            }
        }
    };
    // What the compiler wrapper logs is in here too.
    tracing::debug!("dub printed:\n{}", log.text());
    aged.settle(&host.cache, &twins);
    backup.release(|target| !suite.needed_to_run.contains(target));

    variables.extend(dflags.map(|flags| ("DFLAGS".into(), flags.into())));
    if let Some(TempBuild { folder, .. }) = &suite.temp_build {
        variables.retain(|name, value| name != TEMPORARY_FOLDER || value != folder);
        if let Some(users) = env::var_os(TEMPORARY_FOLDER) {
            variables.entry(TEMPORARY_FOLDER.into()).or_insert(users);
        }
    }
    let private = backup.private_copy(&program, &linux::executable_of(pid))?;
    let program = Command { env: variables, ..Command::new(private).named(program).in_folder(folder) };
    let program = wrapper.take_from(program).without_env(LAUNCH_VARIABLE);
    let note = format!("ignored in DFLAGS, as it could hide a test or a finding: {}", dropped.join(" "));
    let notes = if dropped.is_empty() { vec![] } else { vec![note] };
    let manifests = wrapper.manifests()?;
    let inputs = BuildInputs::of(&manifests);
    let unchecked = manifests.iter().flat_map(|manifest| manifest.unchecked.clone()).collect();
    let weakening_flags = manifests.into_iter().flat_map(|manifest| manifest.weakening_flags).collect();
    Ok(Built {
        program,
        log: log.text(),
        notes,
        unchecked,
        inputs,
        weakening_flags,
        dub,
        channel,
        _backup: backup,
    })
}

impl Built<'_> {
    /// Lets dub go on as if the binary had exited with `status`, and returns what it then printed.
    pub(crate) fn finish(mut self, status: u8) -> Result<String> {
        self.channel.send(Order::Exit(status))?;
        let mut log = Capture::roomy();
        while !matches!(self.channel.next(&self.dub.group, None, &mut |bytes| log.push(bytes))?, Event::Gone)
        {
        }
        let succeeded = self.dub.let_go().is_some_and(|status| status.success());
        // dub only repeats a failing status, which the report already explains.
        let log: String = log
            .text()
            .split_inclusive('\n')
            .filter(|line| !line.contains("Program exited with code"))
            .collect();
        if succeeded || status != 0 {
            return Ok(log);
        }
        Err(Error::new(Exit::TestFailed, "the recipe's postRunCommands failed").with_detail(log))
    }
}

fn wrapper(
    host: &Host,
    suite: &Suite,
    runtime: &Runtime,
    users_flags: Vec<String>,
    twins: Twins,
    purpose: Purpose,
) -> Result<CompilerWrapper> {
    let keep_optimisation = suite.main == Main::Program;
    let flags = [
        flags::required(&runtime.compiler, keep_optimisation, purpose),
        runtime.instrumentation.flags.clone(),
    ]
    .concat();
    let objects = runtime.objects.iter().map(|object| object.to_string_lossy().into_owned());
    let mut link: Vec<_> = objects.chain(runtime.instrumentation.link_flags.iter().cloned()).collect();
    let main_file = if let Main::Maybe(file) = &suite.main { Some(file.clone()) } else { None };
    if main_file.is_some() && !suite.better_c {
        let start_elsewhere = ["--wrap=main", "--defsym=__wrap_main=dubsan_tests_only"];
        link.extend(start_elsewhere.map(|flag| runtime.compiler.linker_flag(flag)));
    }
    let libraries = suite.targets.iter().filter(|target| !target.is_program).cloned().collect();
    let replaced_main = suite.replaced_main.clone();
    let shared_outputs =
        suite.temp_build.clone().map(|TempBuild { program, folder }| SharedOutputs { program, folder });
    let mains = (&main_file, &replaced_main);
    let key =
        Key::of((runtime.compiler.identity, runtime.key, &users_flags, &flags, keep_optimisation, mains));
    CompilerWrapper::install(
        host,
        &runtime.compiler,
        Additions {
            users_flags,
            flags,
            link,
            phobos_flags: runtime.phobos_flags.clone(),
            twins,
            pads_thread_locals: runtime.instrumentation.pads_thread_locals,
            keep_optimisation,
            main_file,
            replaced_main,
            libraries,
            shared_outputs,
        },
        key,
    )
}

fn split_variable(pair: &OsStr) -> Option<(std::ffi::OsString, std::ffi::OsString)> {
    let (name, value) = pair.as_bytes().split_at(memchr::memchr(b'=', pair.as_bytes())?);
    Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
}

/// Why dub ended without our runtime having answered.
fn failure(suite: &Suite, dub_succeeded: bool, log: &str) -> Error {
    let package = &suite.package;
    let error = if dub_succeeded {
        Error::new(Exit::NoTests, format!("dub built no test binary for {package} that answers to us"))
            .with_help("choose a configuration that has sources with -c, and a build type that links with -b")
    } else if log.contains("Program exited with code") {
        Error::unavailable(format!("the test binary of {package} does not start"))
            .with_help("check the loader's or the sanitizer's message above, and any *SAN_OPTIONS")
    } else if ["Unknown command line flags", "Run \"dub help\"", "Run 'dub help'"]
        .iter()
        .any(|words| log.contains(words))
    {
        Error::usage("dub does not accept its arguments").with_help("check --dub-arg")
    } else {
        Error::new(Exit::BuildFailed, format!("{package} did not build"))
    };
    error.with_detail(log)
}
