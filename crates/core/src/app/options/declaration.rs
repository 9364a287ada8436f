//! What the table of options can say about each one.

use std::ffi::{OsStr, OsString};

use super::Options;
use super::value::{Shape, Value};

/// The commands that have an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Audience {
    All,
    /// `dub-valgrind` and `dub-isolate`.
    ValgrindUsers,
    DubValgrind,
}

#[derive(Clone, Copy)]
pub struct Declaration {
    /// The flag, without its dashes.
    pub name: &'static str,
    pub short: Option<char>,
    pub help: &'static str,
    /// The heading under which `--help` lists it.
    pub section: &'static str,
    pub value_name: &'static str,
    /// The value of a flag that is given without one.
    pub implied_value: Option<&'static str>,
    /// Whether its value may start with a dash.
    pub takes_flags: bool,
    /// The help of its `--no-` flag, if it has one.
    pub negation: Option<&'static str>,
    pub is_on_by_default: bool,
    /// The names of the options that cannot be given with it.
    pub conflicts: &'static [&'static str],
    pub audience: Audience,
    /// Its key in `dub-sanitize.toml`, if it has one.
    pub key: Option<&'static str>,
    pub is_in_rerun: bool,
    pub(super) field: fn(&Options) -> &dyn Value,
    pub(super) field_mut: fn(&mut Options) -> &mut dyn Value,
}

/// Starts the declaration of `--name`. `declare_options!` fills in its help, its section and its field.
pub(super) fn flag(name: &'static str) -> Declaration {
    Declaration {
        name,
        short: None,
        help: "",
        section: "",
        value_name: "",
        implied_value: None,
        takes_flags: false,
        negation: None,
        is_on_by_default: false,
        conflicts: &[],
        audience: Audience::All,
        key: None,
        is_in_rerun: false,
        field: |options| &options.list,
        field_mut: |options| &mut options.list,
    }
}

/// The words of the table. Each sets the field that says the same.
impl Declaration {
    pub(super) fn short(self, letter: char) -> Self {
        Self { short: Some(letter), ..self }
    }

    pub(super) fn value(self, value_name: &'static str) -> Self {
        Self { value_name, ..self }
    }

    pub(super) fn alone_means(self, value: &'static str) -> Self {
        Self { implied_value: Some(value), ..self }
    }

    pub(super) fn takes_flags(self) -> Self {
        Self { takes_flags: true, ..self }
    }

    pub(super) fn negation(self, help: &'static str) -> Self {
        Self { negation: Some(help), ..self }
    }

    pub(super) fn on_by_default(self) -> Self {
        Self { is_on_by_default: true, ..self }
    }

    pub(super) fn conflicts(self, conflicts: &'static [&'static str]) -> Self {
        Self { conflicts, ..self }
    }

    pub(super) fn only_for(self, audience: Audience) -> Self {
        Self { audience, ..self }
    }

    pub(super) fn configurable(self) -> Self {
        self.configured_as(self.name)
    }

    pub(super) fn configured_as(self, key: &'static str) -> Self {
        Self { key: Some(key), ..self }
    }

    pub(super) fn in_rerun(self) -> Self {
        Self { is_in_rerun: true, ..self }
    }
}

impl Declaration {
    pub fn shape(&self) -> Shape {
        (self.field)(&Options::default()).shape()
    }

    /// The words that it takes, each with its help, if it does not take just any.
    pub fn choices(&self) -> Vec<(&'static str, &'static str)> {
        (self.field)(&Options::default()).choices()
    }

    /// Gives it the value `text` in `options`, or one more if it is a list. A switch takes `true` or `false`.
    /// The error says what was expected.
    pub fn set(&self, options: &mut Options, text: &OsStr) -> Result<(), String> {
        (self.field_mut)(options).set(text)
    }

    /// The texts that would give it the value that it has in `options`.
    pub(super) fn texts(&self, options: &Options) -> Vec<OsString> {
        (self.field)(options).texts()
    }

    /// The same, as words of a command line.
    pub(super) fn flags(&self, options: &Options) -> Vec<String> {
        let word = |text: OsString| match self.shape() {
            Shape::Switch if text == "true" => format!("--{}", self.name),
            Shape::Switch => format!("--no-{}", self.name),
            _ => format!("--{}={}", self.name, text.to_string_lossy()),
        };
        self.texts(options).into_iter().map(word).collect()
    }
}

/// Defines `Options`, with one field for each option, and `Options::declarations`.
macro_rules! declare_options {
    ($($section:literal { $(#[doc = $help:literal] $field:ident: $type:ty = $declaration:expr,)* })*) => {
        /// What a command line, or one table of `dub-sanitize.toml`, asks for.
        #[derive(Clone, Debug, Default)]
        pub struct Options {
            pub operands: Operands,
            $($(#[doc = $help] pub(crate) $field: $type,)*)*
        }

        impl Options {
            pub fn declarations() -> &'static [Declaration] {
                static ALL: std::sync::LazyLock<Vec<Declaration>> = std::sync::LazyLock::new(|| {
                    vec![$($(Declaration {
                        help: $help.trim(),
                        section: $section,
                        field: |options| &options.$field,
                        field_mut: |options| &mut options.$field,
                        ..$declaration
                    },)*)*]
                });
                &ALL
            }
        }
    };
}
pub(super) use declare_options;
