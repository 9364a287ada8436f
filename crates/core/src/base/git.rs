//! The git repository around a package. Nothing here writes to its tree or index.

use std::path::{Path, PathBuf};

use crate::base::error::{Error, OnPath, Result};
use crate::base::host::Host;
use crate::base::process::shell_words;
use crate::base::process::{Command, Output};

/// The top of the repository that `folder` seems to be in, without asking git.
pub(crate) fn guess_top(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

pub(crate) struct Repository<'a> {
    host: &'a Host,
    /// The top of the working tree.
    pub top: PathBuf,
}

/// The files that differ, by absolute path.
#[derive(Debug, Default)]
pub(crate) struct Differences {
    /// Between the revision and the index.
    pub staged: Vec<PathBuf>,
    /// Between the index and the working tree.
    pub unstaged: Vec<PathBuf>,
    pub untracked: Vec<PathBuf>,
    /// Files and whole folders of which git can say nothing.
    pub ignored: Vec<PathBuf>,
}

impl<'a> Repository<'a> {
    pub(crate) fn around(host: &'a Host, folder: &Path) -> Result<Self> {
        // In a worktree's hook GIT_DIR is set, and git then takes the folder that it starts in for the top.
        let guess = Self::guess_around(host, folder).unwrap_or_else(|| Self { host, top: folder.to_owned() });
        let top = guess.path(&["--show-toplevel"]).map_err(|error| match error.detail {
            Some(_) => Error { message: format!("{} is not in a git repository", folder.display()), ..error },
            None => error.with_help("install git"),
        })?;
        Ok(Self { host, top: top.canonicalize().on("open", &top)? })
    }

    /// The repository that `folder` seems to be in, without asking git.
    pub(crate) fn guess_around(host: &'a Host, folder: &Path) -> Option<Self> {
        Some(Self { host, top: guess_top(folder)?.to_owned() })
    }

    /// The files in the index or, given a folder, those in that folder that git neither tracks nor ignores.
    pub(crate) fn files(&self, untracked_in: Option<&Path>) -> Result<Vec<PathBuf>> {
        let folder = untracked_in.map(|folder| format!(":(literal){}", folder.display()));
        let others = folder.iter().flat_map(|folder| ["--others", "--exclude-standard", "--", folder]);
        self.names(&["ls-files", "-z"].into_iter().chain(others).collect::<Vec<_>>())
    }

    /// The files that differ between two revisions.
    pub(crate) fn between(&self, from: &str, to: &str) -> Result<Vec<PathBuf>> {
        self.names(&["diff-tree", "-r", "--name-only", "-z", &self.commit(from)?, &self.commit(to)?, "--"])
    }

    /// Whether `file` was there at `revision`.
    pub(crate) fn has(&self, revision: &str, file: &Path) -> bool {
        self.text_at(revision, file).is_some()
    }

    fn names(&self, args: &[&str]) -> Result<Vec<PathBuf>> {
        Ok(self.ask(args)?.split_terminator('\0').map(|name| self.top.join(name)).collect())
    }

    /// Where git looks for this repository's hooks.
    pub(crate) fn hooks_folder(&self) -> Result<PathBuf> {
        self.path(&["--git-path", "hooks"])
    }

    /// The `.git` folder that all worktrees share.
    pub(crate) fn common_folder(&self) -> Result<PathBuf> {
        self.path(&["--git-common-dir"])
    }

    pub(crate) fn differences(&self, revision: &str) -> Result<Differences> {
        let mut found = Differences::default();
        let options =
            ["--no-renames", "--untracked-files=all", "--ignored=matching", "--ignore-submodules=none"];
        for entry in self.ask(&[&["status", "--porcelain", "-z"][..], &options].concat())?.split('\0') {
            let Some((state, path)) = entry.split_at_checked(3) else { continue };
            let path = self.top.join(path);
            match *state.as_bytes() {
                [b'?', ..] => found.untracked.push(path),
                [b'!', ..] => found.ignored.push(path),
                [index, tree, _] => {
                    found.staged.extend((index != b' ').then(|| path.clone()));
                    found.unstaged.extend((tree != b' ').then_some(path));
                }
                _ => {}
            }
        }
        if revision != "HEAD" {
            found.staged =
                self.names(&["diff-index", "--cached", "--name-only", "-z", &self.commit(revision)?, "--"])?;
        }
        Ok(found)
    }

    /// What `file` held at `revision`, if it was there.
    pub(crate) fn text_at(&self, revision: &str, file: &Path) -> Option<String> {
        let name = file.strip_prefix(&self.top).ok()?.to_str()?;
        self.ask(&["cat-file", "blob", &format!("{revision}:{name}")]).ok()
    }

    fn commit(&self, revision: &str) -> Result<String> {
        let output =
            self.run(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])?;
        if !output.status.success() {
            return Err(Error::usage(format!("git knows no revision called {revision}"))
                .with_help("check the name; a shallow clone may need `git fetch` first"));
        }
        Ok(output.stdout.trim().to_owned())
    }

    fn path(&self, question: &[&str]) -> Result<PathBuf> {
        Ok(self.top.join(self.ask(&[&["rev-parse"], question].concat())?.trim_end_matches('\n')))
    }

    fn ask(&self, args: &[&str]) -> Result<String> {
        let output = self.run(args)?;
        if !output.status.success() {
            return Err(
                Error::usage(format!("`git {}` failed", shell_words(args))).with_detail(output.stderr)
            );
        }
        Ok(output.stdout)
    }

    fn run(&self, args: &[&str]) -> Result<Output> {
        // Without this option, `git status` refreshes the index.
        let git = Command::new("git").in_folder(&self.top).arg("--no-optional-locks");
        self.host.supervisor.capture(&git.args(args))
    }
}
