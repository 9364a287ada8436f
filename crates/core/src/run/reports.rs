//! The folder in which a checker writes one report for each process.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustix::process::Pid;

use crate::error::{OnPath, Result};
use crate::sync::lock;

pub struct Reports {
    folder: PathBuf,
    /// How much of each file has been taken.
    taken: Mutex<HashMap<PathBuf, u64>>,
}

impl Reports {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, taken: Mutex::default() }
    }

    /// What the checker has reported for `pid` since the last call.
    pub fn take(&self, pid: Pid) -> Result<String> {
        self.take_file(&self.file(pid))
    }

    /// Removes the report of a process that has ended, whose id another may get.
    pub fn forget(&self, pid: Pid) {
        if let Some((file, _)) = lock(&self.taken).remove_entry(&self.file(pid)) {
            let _ = fs::remove_file(file);
        }
    }

    /// What no one has taken, such as the reports of processes that tests left running.
    pub fn take_rest(&self) -> Result<Vec<String>> {
        let files = fs::read_dir(&self.folder).on("read", &self.folder)?.flatten();
        let reports = files.filter(|file| file.file_name().to_string_lossy().starts_with("report."));
        reports.map(|file| self.take_file(&file.path())).collect()
    }

    fn file(&self, pid: Pid) -> PathBuf {
        self.folder.join(format!("report.{}", pid.as_raw_pid()))
    }

    fn take_file(&self, path: &Path) -> Result<String> {
        let read = || -> io::Result<String> {
            let (mut file, mut bytes) = (File::open(path)?, vec![]);
            let mut taken = lock(&self.taken);
            let taken = taken.entry(path.to_owned()).or_default();
            file.seek(SeekFrom::Start(*taken))?;
            *taken += file.read_to_end(&mut bytes)? as u64;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        match read() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
            result => result.on("read", path),
        }
    }
}
