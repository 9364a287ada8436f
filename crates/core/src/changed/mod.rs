//! `--changed`: which tests a change can reach. It asks git and reads files, and never starts dub, so
//! that a commit with nothing relevant in it costs next to nothing.

mod graph;
mod territory;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

pub use graph::Unreached;

use crate::document::shown;
use crate::error::{Error, Result};
use crate::git::{Differences, Repository};
use crate::host::Host;
use crate::source::Source;
use graph::Graph;
use territory::{Bearing, Territory};

/// What a change means for the tests.
#[derive(Debug)]
pub enum Reach {
    Nothing,
    AllBut(Unreached),
    /// With the reason for the doubt.
    Everything(String),
}

/// What is changing, and where.
pub struct Question<'a> {
    pub root: &'a Path,
    pub revision: &'a str,
    /// The package is one file, whose recipe only dub can read.
    pub single: bool,
    /// dub's lists of local packages, any of which may be a dependency.
    pub registers: Vec<PathBuf>,
}

pub fn reach(host: &Host, question: &Question) -> Result<Reach> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    // The pre-commit framework's `--from-ref`, which it also uses for a push.
    let from = variable("PRE_COMMIT_FROM_REF").filter(|_| question.revision == "HEAD");
    let revision = from.as_deref().unwrap_or(question.revision);
    let repository = Repository::around(host, question.root)?;
    let differences = repository.differences(revision)?;
    if let Some(folder) = differences.ignored.iter().find(|folder| question.root.starts_with(folder)) {
        return Ok(Reach::Everything(format!("git ignores {}", folder.display())));
    }
    let (by_git, by_framework) = (variable("GIT_INDEX_FILE").is_some(), variable("PRE_COMMIT").is_some());
    if by_framework && !by_git && from.is_none() && differences.staged.is_empty() {
        return Ok(Reach::Everything("pre-commit was run with nothing staged".into()));
    }

    let territory = Territory::survey(&repository.top, question);
    let relevant = |paths: &[PathBuf]| -> BTreeSet<PathBuf> {
        paths.iter().filter(|path| territory.bearing(path) != Bearing::None).cloned().collect()
    };
    let staged = relevant(&differences.staged);
    let committing = by_git || by_framework && from.is_none();
    let (unstaged, untracked) = (relevant(&differences.unstaged), relevant(&differences.untracked));
    let changed: BTreeSet<_> = staged.iter().chain(&unstaged).chain(&untracked).collect();
    if changed.is_empty() || committing && staged.is_empty() {
        return Ok(Reach::Nothing);
    }

    let graph = Graph::read(&territory.sources);
    if committing {
        let hiding = untracked.iter().filter(|file| is_part_of_the_build(file, &differences, &graph));
        refuse_if_any(unstaged.iter().chain(hiding))?;
    }
    if let Some(file) = changed.iter().find(|file| territory.bearing(file) == Bearing::Unknown) {
        return Ok(Reach::Everything(format!("{} changed", shown(file))));
    }
    let before = |file: &PathBuf| repository.text_at(revision, file).map(|text| Source::parse(&text));
    Ok(graph.reach(changed.into_iter().map(|file| (file.as_path(), before(file)))))
}

/// Whether an untracked file can make the tests pass where the commit's would not.
fn is_part_of_the_build(file: &PathBuf, differences: &Differences, graph: &Graph) -> bool {
    let is_recipe = crate::package::RECIPE_NAMES.iter().any(|name| file.ends_with(name));
    is_recipe
        || differences.staged.contains(file)
        || graph.is_used(file, |user| !differences.untracked.contains(user))
}

/// The tests run on the working tree, so their verdict is the commit's only where the two agree.
fn refuse_if_any<'a>(differing: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let names: Vec<_> = differing.map(|file| shown(file)).collect();
    if names.is_empty() {
        return Ok(());
    }
    Err(Error::usage("cannot check this commit: these files have changes that are not staged")
        .with_detail(names.join("\n"))
        .with_help("stage them, or set them aside with `git stash push --keep-index --include-untracked`"))
}
