//! Keeps the user's build outputs safe while dub puts ours in their place.
//!
//! All build types share each target path. Left alone, `libdep.a` or `./app` would end up instrumented, and
//! `make` would call it up to date. The record of what to put back is on disk beside the target, so it
//! outlives a kill.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, linkat};

use crate::base::error::{OnPath, Result};
use crate::base::files::map_file;
use crate::base::platform::elf;

/// Every program that we build holds this text, even if it is stripped: it names a variable that our runtime reads.
pub(crate) const OUR_MARK: &str = "DUB_SANITIZE_LAUNCH";

/// A file that dub is about to replace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct Target {
    /// The folder of its package, which doubles as the lock: every run agrees on it, and it needs no file.
    pub package: PathBuf,
    pub path: PathBuf,
    pub is_program: bool,
}

/// Targets that are set aside. Dropping this puts them back.
pub(crate) struct ArtifactBackup {
    targets: BTreeSet<Target>,
    locks: Vec<(PathBuf, File)>,
}

impl ArtifactBackup {
    /// Waits for other runs that use the same packages, calling `waiting` if there are any.
    pub(crate) fn set_aside(targets: &BTreeSet<Target>, mut waiting: impl FnMut(&Path)) -> Result<Self> {
        let mut kept = Self { targets: BTreeSet::new(), locks: vec![] };
        // In sorted order, so that two runs never wait for each other.
        for package in targets.iter().map(|target| &target.package).collect::<BTreeSet<_>>() {
            let lock = File::open(package).on("open", package)?;
            if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
                waiting(package);
                rustix::fs::flock(&lock, rustix::fs::FlockOperation::LockExclusive).on("lock", package)?;
            }
            kept.locks.push((package.clone(), lock));
        }
        for target in targets {
            // This clears up after a run that was killed.
            target.put_back();
            kept.targets.insert(target.clone());
            match target.set_aside() {
                // Where we may not write, dub cannot replace anything either.
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
                    ) => {}
                result => result.on("keep a copy of", &target.path)?,
            }
        }
        Ok(kept)
    }

    /// Gives the program that dub has put at `path` a second name that no build knows, and returns that. It is
    /// in the same folder, where the program may look for libraries and data. `running` leads to the same file.
    pub(crate) fn private_copy(&self, path: &Path, running: &Path) -> Result<PathBuf> {
        let is_at_path = |target: &&Target| target.path.canonicalize().is_ok_and(|real| real == path);
        // Any other place is a temporary folder of dub's own.
        let Some(target) = self.targets.iter().find(is_at_path) else { return Ok(path.to_owned()) };
        let copy = path.with_file_name(target.private_copy().file_name().unwrap_or_default());
        let _ = fs::remove_file(&copy);
        if linkat(CWD, running, CWD, &copy, AtFlags::SYMLINK_FOLLOW).is_err() {
            fs::copy(running, &copy).on("create", &copy)?;
        }
        Ok(copy)
    }

    /// Puts back the targets that `done` picks, and lets other runs have the packages that this frees.
    pub(crate) fn release(&mut self, done: impl Fn(&Target) -> bool) {
        for target in self.targets.iter().filter(|target| done(target)) {
            target.put_back();
        }
        self.targets.retain(|target| !done(target));
        self.locks.retain(|(package, _)| self.targets.iter().any(|target| target.package == *package));
    }
}

impl Drop for ArtifactBackup {
    fn drop(&mut self) {
        self.release(|_| true);
    }
}

impl Target {
    /// For a run that was killed: puts the target back, unless another run has taken the package over.
    pub(crate) fn rescue(&self) {
        if let Ok(lock) = File::open(&self.package)
            && lock.try_lock().is_ok()
        {
            self.put_back();
        }
    }

    fn set_aside(&self) -> io::Result<()> {
        // A copy that could not be put back is the only one there is, and stays the one to put back.
        if fs::symlink_metadata(self.original()).is_ok() {
            return Ok(());
        }
        if fs::symlink_metadata(&self.path).is_err() {
            fs::create_dir_all(self.path.parent().unwrap_or(&self.package))?;
            return File::create(self.absence_note()).map(drop);
        }
        if self.path.is_dir() {
            return Ok(());
        }
        // A link keeps the file in place meanwhile, but not every file system has links.
        fs::hard_link(&self.path, self.original()).or_else(|_| fs::rename(&self.path, self.original()))
    }

    /// Leaves the target as the user last built it. A run is long, and the user or `make -j` may build meanwhile.
    fn put_back(&self) {
        let _ = fs::remove_file(self.private_copy());
        let has_original = fs::symlink_metadata(self.original()).is_ok();
        if !has_original && !self.absence_note().exists() {
            return;
        }
        let is_restored = if self.is_the_users() {
            true
        } else if has_original {
            fs::rename(self.original(), &self.path).is_ok()
        } else {
            fs::remove_file(&self.path).is_ok() || !self.path.exists()
        };
        if !is_restored {
            tracing::warn!("cannot put {} back; its copy stays beside it", self.path.display());
        } else {
            // Renaming one link onto another of the same file leaves both.
            for note in [self.original(), self.absence_note(), self.origin_note()] {
                let _ = fs::remove_file(note);
            }
        }
    }

    /// Notes that dub is about to put a library that we built, now at `built`, in this target's place.
    pub(crate) fn note_origin(&self, built: &Path) {
        let _ = fs::write(self.origin_note(), built.as_os_str().as_bytes());
    }

    fn is_the_users(&self) -> bool {
        let Ok(bytes) = map_file(&self.path) else { return false };
        if self.is_program {
            // A kill or a full disk may have stopped dub in the middle of a copy.
            return !elf::is_cut_short(&bytes) && memchr::memmem::find(&bytes, OUR_MARK.as_bytes()).is_none();
        }
        // A library that was built for Valgrind looks like any other, so it is compared with the one we built.
        let Ok(origin) = fs::read(self.origin_note()) else { return true };
        let origin = Path::new(OsStr::from_bytes(&origin));
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        identity(origin) != identity(&self.path)
            && map_file(origin).is_ok_and(|ours| !ours.starts_with(&bytes))
    }

    fn origin_note(&self) -> PathBuf {
        self.beside(".dub-sanitize-origin")
    }

    fn private_copy(&self) -> PathBuf {
        self.beside(".dub-sanitize-run")
    }

    fn original(&self) -> PathBuf {
        self.beside(".dub-sanitize-kept")
    }

    fn absence_note(&self) -> PathBuf {
        self.beside(".dub-sanitize-absent")
    }

    fn beside(&self, suffix: &str) -> PathBuf {
        let mut name = OsString::from(".");
        name.extend([self.path.file_name().unwrap_or_default(), suffix.as_ref()]);
        self.path.with_file_name(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replace(path: &Path, text: &str) {
        let _ = fs::remove_file(path);
        fs::write(path, text).unwrap();
    }

    /// What is left of `app` after a run that found `before` there, was killed, and was followed by `then`.
    fn after_a_kill(before: Option<&str>, then: Option<&str>) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        let target =
            Target { package: folder.path().into(), path: folder.path().join("app"), is_program: true };
        before.inspect(|text| replace(&target.path, text));
        target.set_aside().unwrap();
        replace(&target.path, OUR_MARK);
        then.inspect(|text| replace(&target.path, text));

        drop(ArtifactBackup::set_aside(&BTreeSet::from([target.clone()]), |_| {}).unwrap());
        let left = fs::read_to_string(&target.path).ok();
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), usize::from(left.is_some()));
        left
    }

    #[test]
    fn the_next_run_undoes_what_a_killed_run_left() {
        assert_eq!(after_a_kill(Some("release"), None).as_deref(), Some("release"));
        assert_eq!(after_a_kill(None, None), None);
        for half_copied in ["", "\x7fELF\x02"] {
            assert_eq!(after_a_kill(Some("release"), Some(half_copied)).as_deref(), Some("release"));
        }
    }

    #[test]
    fn a_library_is_the_users_unless_it_is_the_one_that_we_built() {
        for (in_place, left) in [("ours", "release"), ("ou", "release"), ("newer", "newer")] {
            let folder = tempfile::tempdir().unwrap();
            let (path, built) = (folder.path().join("libdep.a"), folder.path().join("built.a"));
            let target = Target { package: folder.path().into(), path, is_program: false };
            replace(&target.path, "release");
            replace(&built, "ours");
            target.set_aside().unwrap();
            target.note_origin(&built);
            replace(&target.path, in_place);
            target.rescue();
            assert_eq!(fs::read_to_string(&target.path).unwrap(), left);
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
        }
    }

    #[test]
    fn a_copy_that_cannot_be_put_back_is_kept_until_it_can() {
        let folder = tempfile::tempdir().unwrap();
        let target =
            Target { package: folder.path().into(), path: folder.path().join("app"), is_program: true };
        let run = || drop(ArtifactBackup::set_aside(&BTreeSet::from([target.clone()]), |_| {}).unwrap());
        replace(&target.path, "release");
        target.set_aside().unwrap();
        fs::remove_file(&target.path).unwrap();
        fs::create_dir(&target.path).unwrap();
        run();
        fs::remove_dir(&target.path).unwrap();
        run();
        assert_eq!(fs::read_to_string(&target.path).unwrap(), "release");
    }

    #[test]
    fn a_build_that_the_user_made_after_the_kill_stays() {
        assert_eq!(after_a_kill(Some("release"), Some("newer")).as_deref(), Some("newer"));
        assert_eq!(after_a_kill(None, Some("newer")).as_deref(), Some("newer"));
    }
}
