//! The change that the user asks about, as git and the pre-commit framework describe it.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use super::listing::is_a_tools;
use crate::base::document::shown;
use crate::base::error::{Error, Result};
use crate::base::git::Repository;
use crate::base::host::Host;

pub(crate) struct Change<'a> {
    pub(super) repository: Repository<'a>,
    /// What the change is counted from.
    pub(super) revision: String,
    pub(super) files: BTreeSet<PathBuf>,
    /// Why there is no telling which files are meant.
    pub(super) doubt: Option<String>,
    pub(super) subject: Compared,
    /// The files that the working tree has otherwise than the subject has them, and those that only it has.
    pub(super) differing: BTreeSet<PathBuf>,
    pub(super) untracked: BTreeSet<PathBuf>,
}

/// What the verdict is to be about. The tests always run on the working tree.
#[derive(PartialEq)]
pub(super) enum Compared {
    WorkingTree,
    /// The commit that is being made.
    Index,
    /// The commit that is being pushed, or that `--to-ref` names.
    Commit(String),
}

impl<'a> Change<'a> {
    pub(crate) fn since(host: &'a Host, root: &Path, revision: &str) -> Result<Self> {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let repository = Repository::around(host, root)?;
        let by_framework = variable("PRE_COMMIT").is_some();
        // The first push of a repository has no refs, only the branch.
        let pushed = variable("PRE_COMMIT_TO_REF").or(variable("PRE_COMMIT_LOCAL_BRANCH"));
        let subject = match pushed.filter(|_| by_framework) {
            Some(commit) => Compared::Commit(commit),
            None if variable("GIT_INDEX_FILE").is_some() => Compared::Index,
            None => Compared::WorkingTree,
        };
        let from =
            if revision == "HEAD" { variable("PRE_COMMIT_FROM_REF") } else { Some(revision.to_owned()) };
        // The framework does not tell a hook of `--all-files` or `--files`.
        let mut doubt = (by_framework && from.is_none() && subject != Compared::Index)
            .then(|| "pre-commit does not say which files it is asked about".to_owned());
        let revision = from.unwrap_or_else(|| "HEAD".into());

        let compared = if let Compared::Commit(commit) = &subject { commit } else { &revision };
        let found = repository.differences(compared)?;
        if let Some(folder) = found.ignored.iter().find(|folder| root.starts_with(folder)) {
            doubt = Some(format!("git ignores {}", folder.display()));
        }
        let (files, differing, untracked) = match &subject {
            Compared::WorkingTree => {
                ([found.staged, found.unstaged, found.untracked].concat(), vec![], vec![])
            }
            Compared::Index => (found.staged, found.unstaged, found.untracked),
            Compared::Commit(commit) => (
                repository.between(&revision, commit)?,
                [found.staged, found.unstaged].concat(),
                found.untracked,
            ),
        };
        let [files, differing, untracked] = [files, differing, untracked]
            .map(|files| files.into_iter().filter(|file| !is_a_tools(file)).collect());
        Ok(Self { repository, revision, files, doubt, subject, differing, untracked })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.files.is_empty() && self.doubt.is_none()
    }

    /// Fails if there are any `files`, in which the working tree is not the subject, and which bear on the verdict.
    pub(super) fn refuse_if_any<'b>(&self, files: impl Iterator<Item = &'b PathBuf>) -> Result<()> {
        let names: Vec<_> = files.map(|file| shown(file)).collect();
        if names.is_empty() {
            return Ok(());
        }
        let error = match &self.subject {
            Compared::Commit(commit) => Error::usage(format!(
                "cannot check {commit}: in the working tree, these files are not as it has them"
            ))
            .with_help("check that commit out, and commit or stash your other changes"),
            _ => Error::usage("cannot check this commit: these files have changes that are not staged")
                .with_help(
                    "stage them, or set them aside with `git stash push --keep-index --include-untracked`",
                ),
        };
        Err(error.with_detail(names.join("\n")))
    }
}
