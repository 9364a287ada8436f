//! The folder in which a checker writes one report for each process.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::PathBuf;
use std::sync::Mutex;

use rustix::process::Pid;

use crate::base::error::{OnPath, Result};
use crate::base::sync::lock;

pub(super) struct Reports {
    folder: PathBuf,
    /// Each stands where it was last read, and stays readable if a test removes it.
    open: Mutex<HashMap<PathBuf, File>>,
}

impl Reports {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, open: Mutex::default() }
    }

    /// What the checker has reported for `pid` since the last call.
    pub(super) fn take(&self, pid: Pid) -> Result<String> {
        self.take_file(self.file(pid))
    }

    /// Removes the report of a process that has ended, whose id another may get.
    pub(super) fn forget(&self, pid: Pid) {
        if let Some((path, _)) = lock(&self.open).remove_entry(&self.file(pid)) {
            let _ = fs::remove_file(path);
        }
    }

    /// What no one has taken, such as the reports of processes that tests left running.
    pub(super) fn take_rest(&self) -> Result<Vec<String>> {
        let files = fs::read_dir(&self.folder).on("read", &self.folder)?.flatten();
        let reports = files.filter(|file| file.file_name().to_string_lossy().starts_with("report."));
        let take = |path: PathBuf| {
            let text = self.take_file(path.clone());
            lock(&self.open).remove(&path);
            fs::remove_file(&path).on("remove", &path).and(text)
        };
        reports.map(|file| take(file.path())).collect()
    }

    fn file(&self, pid: Pid) -> PathBuf {
        self.folder.join(format!("report.{}", pid.as_raw_pid()))
    }

    fn take_file(&self, path: PathBuf) -> Result<String> {
        let (mut open, mut bytes) = (lock(&self.open), vec![]);
        let file = match open.entry(path.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => match File::open(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
                opened => new.insert(opened.on("open", &path)?),
            },
        };
        file.read_to_end(&mut bytes).on("read", &path)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
