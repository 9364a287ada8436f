//! A command line with its folder and environment, and what came of running it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use crate::base::error::Error;

pub(crate) type Environment = BTreeMap<OsString, OsString>;

#[derive(Clone, Debug)]
pub(crate) struct Command {
    pub program: PathBuf,
    /// What the program is told that it is called, if that is not its path.
    pub name: Option<PathBuf>,
    pub args: Vec<OsString>,
    pub folder: Option<PathBuf>,
    pub env: Environment,
}

impl Command {
    /// A command with our own environment.
    pub(crate) fn new(program: impl Into<PathBuf>) -> Self {
        let env = std::env::vars_os().collect();
        Self { program: program.into(), name: None, args: vec![], folder: None, env }
    }

    pub(crate) fn named(self, name: PathBuf) -> Self {
        Self { name: Some(name), ..self }
    }

    pub(crate) fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub(crate) fn in_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.into(), value.as_ref().to_owned());
        self
    }

    pub(crate) fn without_env(mut self, name: &str) -> Self {
        self.env.remove(OsStr::new(name));
        self
    }

    /// This command as the last arguments of another, such as `valgrind` or `gdb`.
    pub(crate) fn under(
        self,
        program: PathBuf,
        options: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        let args =
            options.into_iter().map(Into::into).chain([self.program.into()]).chain(self.args).collect();
        Self { program, name: None, args, ..self }
    }

    pub(super) fn expression(&self) -> duct::Expression {
        let expression = duct::cmd(self.program.as_os_str(), &self.args).full_env(&self.env).unchecked();
        let name = self.name.clone();
        let expression = expression.before_spawn(move |process| {
            if let Some(name) = &name {
                process.arg0(name);
            }
            Ok(())
        });
        self.folder.iter().fold(expression, |expression, folder| expression.dir(folder))
    }

    pub(super) fn cannot_start(&self, cause: std::io::Error) -> Error {
        Error::unavailable(format!("cannot start {}: {cause}", self.program.display())).with_command(self)
    }
}

/// As it would be typed into a shell, without its environment.
impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(folder) = &self.folder {
            write!(f, "cd {} && ", shell_words([folder.to_string_lossy()]))?;
        }
        let words = [self.program.as_os_str()].into_iter().chain(self.args.iter().map(OsString::as_os_str));
        f.write_str(&shell_words(words.map(OsStr::to_string_lossy)))
    }
}

/// `words` as they would be typed into a shell.
pub(crate) fn shell_words(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quote = |word: &str| {
        // shlex also quotes `=` and `#`, which are harmless inside an argument, and common in ours.
        let tamed = word.replace(['=', '#'], "_");
        let is_plain =
            !word.starts_with(['#', '=']) && shlex::try_quote(&tamed).is_ok_and(|quoted| quoted == tamed);
        if is_plain { word.to_owned() } else { shlex::try_quote(word).unwrap_or_default().into_owned() }
    };
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

pub(crate) struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub(crate) fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}
