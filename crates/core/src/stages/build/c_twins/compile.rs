//! Stands between GCC's driver and its compiler and assembler, to make a twin of each object.
//!
//! The driver looks for those programs in `COMPILER_PATH` first. Wrapping `$CC` would miss a Makefile that says
//! `gcc`, and CMake and `configure` would write the wrapper's path into the user's build folder.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use super::Twins;
use crate::base::cache::{Cache, Key};
use crate::base::error::{OnPath, Result};
use crate::base::platform::thread_locals::pad_thread_locals;
use crate::base::process::Command;

pub(crate) const SEARCH_PATH: &str = "COMPILER_PATH";
const ASSEMBLER: &str = "as";
const PROGRAMS: [&str; 3] = ["cc1", "cc1plus", ASSEMBLER];

/// The compiler's flags that take a file which only the plain compile is to write.
const FLAGS_WITH_OUTPUT: [&str; 9] =
    ["-o", "-MD", "-MMD", "-MF", "-MT", "-MQ", "-dumpdir", "-dumpbase", "-dumpbase-ext"];

/// Whether a process with this name is one of GCC's programs.
pub(crate) fn is_called(program: &Path) -> bool {
    PROGRAMS.iter().any(|name| program.ends_with(name))
}

/// Fills `folder` with links to our binary, and has GCC look there while `command` runs.
pub(crate) fn install(folder: &Path, command: Command) -> Result<Command> {
    link_to_us(folder, &PROGRAMS)?;
    let mut path = OsString::from(folder);
    path.extend(env::var_os(SEARCH_PATH).into_iter().flat_map(|users| [":".into(), users]));
    Ok(command.env(SEARCH_PATH, path))
}

/// Puts only an assembler in `folder`, for a call of GDC that is given it with `-B`.
pub(crate) fn install_assembler(folder: &Path) -> Result<()> {
    link_to_us(folder, &[ASSEMBLER])
}

fn link_to_us(folder: &Path, names: &[&str]) -> Result<()> {
    fs::create_dir_all(folder).on("create", folder)?;
    names.iter().map(|name| folder.join(name)).try_for_each(|link| {
        env::current_exe().and_then(|us| std::os::unix::fs::symlink(us, &link)).on("create", &link)
    })
}

/// The value of `COMPILER_PATH` without our `folder`, or `None` if that leaves nothing.
pub(crate) fn users_search_path(folder: &Path, path: Option<&OsString>) -> Option<OsString> {
    let others = env::join_paths(env::split_paths(path?).filter(|other| other != folder)).ok()?;
    (!others.is_empty()).then_some(others)
}

/// `expression`, with a `COMPILER_PATH` that does not lead to our `folder`.
pub(crate) fn with_users_search_path(expression: duct::Expression, folder: &Path) -> duct::Expression {
    match users_search_path(folder, env::var_os(SEARCH_PATH).as_ref()) {
        Some(users) => expression.env(SEARCH_PATH, users),
        None => expression.env_remove(SEARCH_PATH),
    }
}

/// One call of GCC's compiler or assembler.
pub(crate) struct GccCall<'a> {
    pub cache: &'a Cache,
    /// Holds our links, and the twins' assembly on its way to the assembler.
    pub folder: &'a Path,
    pub twins: &'a Twins,
    pub name: &'a str,
    pub arguments: Vec<OsString>,
}

impl GccCall<'_> {
    /// Does what GCC asked for. A twin that cannot be made is no failure: the link names its object as unchecked.
    pub(crate) fn perform(&self) -> Result<ExitCode> {
        let real = self.real_program()?;
        // A compile that goes straight into a program leaves no object for us to link.
        let leaves_object = env::var("COLLECT_GCC_OPTIONS").is_ok_and(|options| options.contains("'-c'"));
        if !leaves_object || self.arguments.iter().any(|argument| argument == "-E") {
            return Ok(exit_code(&duct::cmd(&real, &self.arguments).unchecked().run().on("start", &real)?));
        }
        if self.name == ASSEMBLER { self.assemble(&real) } else { self.compile(&real) }
    }

    /// Assembles what GDC has compiled, and pads its thread-local variables. Where one call of GDC also links, the
    /// object can be reached only here.
    pub(crate) fn assemble_and_pad(&self) -> Result<ExitCode> {
        let real = self.real_program()?;
        let assembled = duct::cmd(&real, &self.arguments).unchecked().run().on("start", &real)?;
        if let Some(object) = self.output().filter(|_| assembled.status.success()) {
            pad_thread_locals(Path::new(object))?;
        }
        Ok(exit_code(&assembled))
    }

    fn real_program(&self) -> Result<PathBuf> {
        let Some(driver) = env::var_os("COLLECT_GCC") else { return Ok(self.name.into()) };
        let question = duct::cmd!(&driver, format!("-print-prog-name={}", self.name));
        let question = with_users_search_path(question, self.folder);
        let answer = question.read().on("start", &driver)?;
        which::which(&answer).map_err(io::Error::other).on("find", &answer)
    }

    fn compile(&self, real: &Path) -> Result<ExitCode> {
        let plain = duct::cmd(real, &self.arguments).stdout_capture().unchecked().run().on("start", real)?;
        io::stdout().write_all(&plain.stdout).on("write to", "standard output")?;
        let sources: Vec<_> = self.twin_arguments().flat_map(fs::read).collect();
        if !plain.status.success() || sources.is_empty() {
            return Ok(exit_code(&plain));
        }
        // Under `-pipe` the assembly goes to standard output.
        let assembly = self.output().and_then(|file| fs::read(file).ok()).unwrap_or(plain.stdout);
        let twin = self.twin_assembly(&assembly);
        let arguments: Vec<_> = self.twin_arguments().collect();
        let key =
            Key::of(("twin assembly", &assembly, sources, &arguments, self.twins, env::current_dir().ok()));
        let make = || {
            let has_lines =
                arguments.iter().any(|it| it.to_str().is_some_and(|it| it.starts_with("-g") && it != "-g0"));
            let added = self
                .twins
                .flags
                .iter()
                .map(String::as_str)
                .chain(["-w"])
                .chain((!has_lines).then_some("-g1"));
            let words = arguments.iter().map(|&word| word.clone()).chain(added.map(OsString::from));
            duct::cmd(real, words.chain(["-o".into(), twin.clone().into()]))
                .stderr_null()
                .run()
                .map(drop)
                .on("start", real)
        };
        if let Err(error) = self.cache.provide(key, &twin, make) {
            tracing::warn!("cannot instrument {arguments:?}: {error}");
            let _ = fs::remove_file(twin);
        }
        Ok(ExitCode::SUCCESS)
    }

    fn assemble(&self, real: &Path) -> Result<ExitCode> {
        let (options, input) = match &self.arguments[..] {
            [options @ .., flag, _] if flag == "-o" => (options, None),
            [options @ .., flag, _, input] if flag == "-o" => (options, Some(input)),
            _ => (&self.arguments[..], None),
        };
        let mut assembly = vec![];
        let mut plain = duct::cmd(real, &self.arguments);
        match input {
            Some(file) => assembly = fs::read(file).unwrap_or_default(),
            None => {
                io::stdin().read_to_end(&mut assembly).on("read", "standard input")?;
                plain = plain.stdin_bytes(assembly.clone());
            }
        }
        let plain = plain.unchecked().run().on("start", real)?;
        let twin = self.twin_assembly(&assembly);
        if let Some(object) = self.output().filter(|_| plain.status.success() && twin.exists()) {
            let twin_object = twin.with_extension(format!("{}.o", std::process::id()));
            let words = options.iter().cloned().chain(["-o".into(), twin_object.clone().into(), twin.into()]);
            let made = duct::cmd(real, words).stderr_null().run().and_then(|_| fs::read(&twin_object));
            match (made, fs::read(object)) {
                (Ok(twin), Ok(plain)) => self.cache.put(self.twins.key_for(&plain), &twin),
                (Err(cause), _) | (_, Err(cause)) => tracing::warn!("cannot instrument {object:?}: {cause}"),
            }
        }
        Ok(exit_code(&plain))
    }

    fn output(&self) -> Option<&OsString> {
        self.arguments.iter().skip_while(|argument| *argument != "-o").nth(1).filter(|file| *file != "-")
    }

    /// The compiler's arguments, less those that say what to write.
    fn twin_arguments(&self) -> impl Iterator<Item = &OsString> {
        let takes_output = |word: &OsString| FLAGS_WITH_OUTPUT.iter().any(|flag| word == flag);
        let previous = [None].into_iter().chain(self.arguments.iter().map(Some));
        let pairs = self.arguments.iter().zip(previous);
        pairs
            .filter(move |(word, previous)| {
                !takes_output(word) && *word != "-MP" && !previous.is_some_and(takes_output)
            })
            .map(|(word, _)| word)
    }

    fn twin_assembly(&self, plain: &[u8]) -> PathBuf {
        self.folder.join(format!("{}.s", Key::of(plain)))
    }
}

fn exit_code(output: &std::process::Output) -> ExitCode {
    output.status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8))
}
