//! `dub-sanitize.toml`: a package's default kinds, options and suppressions.

mod reading;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::app::options::Options;
use crate::base::document::Document;
use crate::base::error::Result;
use crate::model::checker::Checker;
use crate::stages::suppress::Suppression;

pub(crate) const FILE_NAME: &str = "dub-sanitize.toml";

#[derive(Debug, Default)]
pub(crate) struct Config {
    kinds: Option<Vec<Checker>>,
    pub entries: Vec<Suppression>,
    general: Options,
    per_checker: BTreeMap<Checker, Options>,
}

impl Config {
    /// The file in the package at `root`, or the defaults if there is none.
    pub(crate) fn load(root: &Path) -> Result<Self> {
        Self::parse(&Document::read_optional(&root.join(FILE_NAME))?)
    }

    pub(crate) fn parse(document: &Document) -> Result<Self> {
        reading::read(document)
    }

    /// What bare `dub-sanitize` runs.
    pub(crate) fn kinds(&self) -> &[Checker] {
        self.kinds.as_deref().unwrap_or(Checker::DEFAULTS)
    }

    pub(crate) fn suppression_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.per_checker.values().chain([&self.general]).flat_map(|options| &options.suppressions)
    }

    /// The checker's table, laid over the top of the file.
    pub(crate) fn options(&self, checker: Checker) -> Options {
        match self.per_checker.get(&checker) {
            Some(own) => self.general.clone().under(own),
            None => self.general.clone(),
        }
    }
}
