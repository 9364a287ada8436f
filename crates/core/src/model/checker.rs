//! The name of a checker. What each one does is in the `checker` layer.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Checker {
    Address,
    Leak,
    Thread,
    Memcheck,
    Helgrind,
    Drd,
    /// No tool: `dub-isolate` on its own.
    None,
}

impl Checker {
    /// As users write it on a command line, in the configuration and in `@sanitize`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Address => "address",
            Self::Leak => "leak",
            Self::Thread => "thread",
            Self::Memcheck => "memcheck",
            Self::Helgrind => "helgrind",
            Self::Drd => "drd",
            Self::None => "none",
        }
    }
}

impl fmt::Display for Checker {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}
