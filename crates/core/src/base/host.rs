//! What every stage needs from the machine: the cache, a scratch folder, and supervised processes.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, io};

use rustix::fs::{StatVfsMountFlags, statvfs};

use crate::base::cache::Cache;
use crate::base::error::{OnPath, Result};
use crate::base::process::Supervisor;

pub(crate) struct Host {
    pub cache: Cache,
    /// Removes the scratch folder too, however this process ends.
    pub supervisor: Supervisor,
    scratch: PathBuf,
    folders_made: AtomicUsize,
}

impl Host {
    pub(crate) fn open() -> Result<Self> {
        let temporary = temporary_folder();
        let scratch = tempfile::Builder::new()
            .prefix("dub-sanitize-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(&temporary)
            .on("make a scratch folder in", &temporary)
            .map_err(|error| error.with_help("set TMPDIR to a folder that you can write to"))?;
        tracing::debug!("the scratch folder is {}", scratch.path().display());
        let supervisor = Supervisor::start(scratch.path())?;
        let scratch = scratch.keep();
        Ok(Self { cache: Cache::open(scratch.join("cache")), supervisor, scratch, folders_made: 0.into() })
    }

    /// Makes the scratch folder again if a test has removed it, but never uses one that someone else made.
    pub(crate) fn restore_scratch(&self) -> io::Result<()> {
        match fs::symlink_metadata(&self.scratch) {
            Ok(folder) if folder.is_dir() && folder.uid() == rustix::process::geteuid().as_raw() => Ok(()),
            _ => DirBuilder::new().mode(0o700).create(&self.scratch),
        }
    }

    /// A new, empty folder that lasts as long as this command.
    pub(crate) fn new_folder(&self, purpose: &str) -> Result<PathBuf> {
        let number = self.folders_made.fetch_add(1, Ordering::Relaxed);
        let folder = self.scratch.join(format!("{purpose}-{number}"));
        self.restore_scratch().and_then(|()| fs::create_dir(&folder)).on("create", &folder)?;
        Ok(folder)
    }
}

/// TMPDIR, unless it could not hold our programs, or its name would not survive PATH, dub's quoting,
/// or the newest sanitizer runtimes, which expand `%p` in a report's path.
fn temporary_folder() -> PathBuf {
    let fits = |folder: &PathBuf| {
        folder.to_str().is_some_and(|name| !name.contains([':', '%', '"', '\'', '\\', '\n']))
            && !statvfs(folder).is_ok_and(|disk| disk.f_flag.contains(StatVfsMountFlags::NOEXEC))
    };
    let others = ["/tmp".into(), "/var/tmp".into()].into_iter().chain(env::home_dir());
    [env::temp_dir()].into_iter().chain(others).find(fits).unwrap_or_else(env::temp_dir)
}
