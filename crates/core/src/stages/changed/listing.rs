//! The names of the files in a repository. A test can depend on a name without opening its file.

use std::collections::{BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};

use crate::base::cache::Key;
use crate::base::error::Result;
use crate::base::git::Repository;
use crate::base::sync::side_by_side;

pub(super) struct Listing {
    tracked: BTreeSet<PathBuf>,
    /// Only those inside the package, since a repository may be as large as a home folder.
    untracked: BTreeSet<PathBuf>,
}

impl Listing {
    pub(super) fn of(repository: &Repository, root: &Path) -> Result<Self> {
        let mut lists =
            side_by_side([None, Some(root)], |untracked_in| repository.files(untracked_in)).into_iter();
        let mut next = || -> Result<BTreeSet<PathBuf>> {
            Ok(lists.next().transpose()?.into_iter().flatten().filter(|file| !is_a_tools(file)).collect())
        };
        Ok(Self { tracked: next()?, untracked: next()? })
    }

    pub(super) fn contains(&self, file: &Path) -> bool {
        self.tracked.contains(file) || self.untracked.contains(file)
    }

    /// Whether `file` is listed and is a plain file, so that a test which depends on its content must open it.
    pub(super) fn has_plain_file(&self, file: &Path) -> bool {
        self.contains(file) && file.symlink_metadata().is_ok_and(|file| file.is_file())
    }

    /// Every folder that holds a listed file, directly or not, up to `top`.
    pub(super) fn folders<'a>(&'a self, top: &Path) -> BTreeSet<&'a Path> {
        let mut folders = BTreeSet::new();
        for file in self.tracked.iter().chain(&self.untracked) {
            for folder in file.ancestors().skip(1) {
                if !folder.starts_with(top) || !folders.insert(folder) {
                    break;
                }
            }
        }
        folders
    }

    /// A hash of the tracked names and one of the untracked, less those that `is_accounted_for` in another way.
    pub(super) fn keys(&self, is_accounted_for: impl Fn(&Path) -> bool) -> [Key; 2] {
        [&self.tracked, &self.untracked]
            .map(|files| Key::of(files.iter().filter(|file| !is_accounted_for(file)).collect::<Vec<_>>()))
    }
}

/// Whether dub or we made this file for our own use.
pub(super) fn is_a_tools(file: &Path) -> bool {
    file.iter().any(|part| part == ".dub" || part.to_string_lossy().contains(".dub-sanitize-"))
}

/// Turns paths into the names that git has for their files. It resolves each folder only once.
#[derive(Default)]
pub(super) struct RealPaths(HashMap<PathBuf, PathBuf>);

impl RealPaths {
    pub(super) fn of(&mut self, file: &Path) -> PathBuf {
        match (file.parent(), file.file_name()) {
            (Some(folder), Some(name)) if !file.is_symlink() => {
                self.0.entry(folder.to_owned()).or_insert_with(|| resolved(folder)).join(name)
            }
            _ => resolved(file),
        }
    }
}

/// A path that does not exist still has its `..` taken out.
fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        let mut tidy = PathBuf::new();
        for part in path.components() {
            match part {
                Component::ParentDir => _ = tidy.pop(),
                _ => tidy.push(part),
            }
        }
        tidy
    })
}
