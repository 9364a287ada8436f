//! `dub-sanitize.toml`: a package's default kinds, options and suppressions.

mod reading;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};

use crate::checker::{Checker, Collector};
use crate::document::Document;
use crate::error::Result;
use crate::suppress::Entry;

pub const FILE_NAME: &str = "dub-sanitize.toml";

#[derive(Debug, Default)]
pub struct Config {
    kinds: Option<Vec<Checker>>,
    pub entries: Vec<Entry>,
    general: Options,
    per_checker: BTreeMap<Checker, Options>,
}

/// What the top of the file, a checker's table or the command line may say.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Options {
    pub skip: Vec<String>,
    #[serde(deserialize_with = "timeout")]
    pub timeout: Option<Duration>,
    pub jobs: Option<NonZeroUsize>,
    pub isolate: Option<bool>,
    pub leaks: Option<bool>,
    pub recover: Option<bool>,
    pub gc: Option<Collector>,
    pub allow_skip: Option<bool>,
    pub track_origins: Option<bool>,
    pub valgrind_args: Vec<String>,
    /// Files in our format or in the tools' own.
    pub suppressions: Vec<PathBuf>,
}

impl Config {
    /// The file in the package at `root`, or the defaults if there is none.
    pub fn load(root: &Path) -> Result<Self> {
        Self::parse(&Document::read_optional(&root.join(FILE_NAME))?)
    }

    pub fn parse(document: &Document) -> Result<Self> {
        reading::read(document)
    }

    /// What bare `dub-sanitize` runs.
    pub fn kinds(&self) -> &[Checker] {
        self.kinds.as_deref().unwrap_or(&[Checker::Address, Checker::Thread])
    }

    pub fn suppression_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.per_checker.values().chain([&self.general]).flat_map(|options| &options.suppressions)
    }

    /// `flags`, then the checker's table, then the top of the file.
    pub fn options(&self, checker: Checker, flags: Options) -> Options {
        let own = self.per_checker.get(&checker).cloned().unwrap_or_default();
        flags.over(own).over(self.general.clone())
    }
}

impl Options {
    /// Single values replace those of `weaker`, and lists add to its.
    fn over(self, weaker: Self) -> Self {
        Self {
            skip: [weaker.skip, self.skip].concat(),
            timeout: self.timeout.or(weaker.timeout),
            jobs: self.jobs.or(weaker.jobs),
            isolate: self.isolate.or(weaker.isolate),
            leaks: self.leaks.or(weaker.leaks),
            recover: self.recover.or(weaker.recover),
            gc: self.gc.or(weaker.gc),
            allow_skip: self.allow_skip.or(weaker.allow_skip),
            track_origins: self.track_origins.or(weaker.track_origins),
            valgrind_args: [weaker.valgrind_args, self.valgrind_args].concat(),
            suppressions: [weaker.suppressions, self.suppressions].concat(),
        }
    }
}

/// A bare number counts seconds.
pub fn duration(text: &str) -> std::result::Result<Duration, String> {
    let unit = if text.parse::<f64>().is_ok() { "s" } else { "" };
    let duration = humantime::parse_duration(&format!("{text}{unit}")).map_err(|cause| cause.to_string())?;
    if duration.is_zero() { Err("no test can run in no time".into()) } else { Ok(duration) }
}

fn timeout<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<Option<Duration>, D::Error> {
    let value = serde_json::Value::deserialize(from)?;
    let parsed = duration(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    parsed.map(Some).map_err(|_| de::Error::custom("expected a time, such as \"30s\" or \"5m\""))
}
