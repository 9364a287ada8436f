//! The checkers. Each is one module that supplies its flags, environment, runtime parts and parser.

#[cfg(test)]
mod samples;
pub mod sanitizer_report;
pub mod valgrind_xml;
mod wording;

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
