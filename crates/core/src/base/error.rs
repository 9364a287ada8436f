//! Errors as the user meets them: a cause, what to do next, and the exit code that goes with it.

use std::fmt::Display;
use std::path::Path;

use crate::base::exit::Exit;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Something that went wrong outside the tests.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub exit: Exit,
    /// The cause, naming the path or command.
    pub message: String,
    /// Shown under the message as it is: a tool's output, a stack, text to paste.
    pub detail: Option<String>,
    /// What to do next.
    pub help: Option<String>,
}

impl Error {
    pub fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self { exit, message: message.into(), detail: None, help: None }
    }

    /// Bad usage, recipe or configuration.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Exit::Usage, message)
    }

    /// A needed tool, or the machine, is missing something or broken.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(Exit::Unavailable, message)
    }

    /// A fault of our own.
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(Exit::Internal, message)
    }

    /// For a file that the user named: that it cannot be read or written is theirs to mend.
    pub fn into_usage(self) -> Self {
        Self { exit: Exit::Usage, ..self }
    }

    /// Ends the detail with the command that failed, as it would be typed.
    pub fn with_command(self, command: impl Display) -> Self {
        let output = self.detail.as_ref().map_or(String::new(), |output| format!("{output}\n"));
        self.with_detail(format!("{output}The command was: {command}"))
    }

    pub fn with_detail(self, detail: impl AsRef<str>) -> Self {
        let detail = detail.as_ref().trim_end();
        Self { detail: (!detail.is_empty()).then(|| detail.to_owned()), ..self }
    }

    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

/// Gives an I/O error the action and the path that it lacks.
pub(crate) trait OnPath<T> {
    /// Reads as "cannot `action` `path`: cause".
    fn on(self, action: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> OnPath<T> for std::result::Result<T, E> {
    fn on(self, action: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| {
            Error::unavailable(format!("cannot {action} {}: {}", path.as_ref().display(), cause.into()))
        })
    }
}
