//! The checkers. Each is one [`Definition`], which says how it is built in, started and understood. Code outside
//! this folder reads the definition, and never asks which checker it belongs to.

mod collector_rules;
mod definition;
mod heap;
mod messages;
mod overlay;
mod phobos;
mod plain;
mod planted;
#[cfg(test)]
pub(crate) mod samples;
mod sanitizer;
mod setup;
mod unsupported;
mod valgrind;

pub(crate) use collector_rules::HIDDEN_REFERENCE;

pub(crate) use definition::{Definition, Planted};
pub(crate) use setup::{
    CheckedPhobos, Checking, Collector, Destination, Instrumentation, Launch, LeftoverPolicy, Setup, Stress,
    Subject, Unit,
};
pub(crate) use unsupported::{UNSUPPORTED, Unsupported};

use crate::model::checker::Checker;

impl Checker {
    /// Those that `dub-sanitize` runs.
    pub const SANITIZERS: &[Self] = &[Self::Address, Self::Leak, Self::Thread];
    /// Those that `dub-valgrind` runs.
    pub const VALGRIND_TOOLS: &[Self] = &[Self::Memcheck, Self::Helgrind, Self::Drd];
    /// Those that `dub-sanitize` runs if neither the command line nor the configuration names any.
    pub const DEFAULTS: &[Self] = &[Self::Address, Self::Thread];
    /// The one that checks nothing, for `dub-isolate`.
    pub const PLAIN: Self = Self::None;

    /// Every checker that has a tool behind it.
    pub fn all() -> Vec<Self> {
        [Self::SANITIZERS, Self::VALGRIND_TOOLS].concat()
    }

    /// The only place where a checker's name leads to its behaviour.
    pub(crate) fn definition(self) -> &'static Definition {
        match self {
            Self::Address => &sanitizer::address::DEFINITION,
            Self::Leak => &sanitizer::leak::DEFINITION,
            Self::Thread => &sanitizer::thread::DEFINITION,
            Self::Memcheck => &valgrind::memcheck::DEFINITION,
            Self::Helgrind => &valgrind::races::HELGRIND,
            Self::Drd => &valgrind::races::DRD,
            Self::None => &plain::DEFINITION,
        }
    }
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}
