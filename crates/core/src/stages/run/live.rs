//! Shows a program's findings while it runs, since a server may never end.
//!
//! This only looks on. The verdict comes from the same files once the program has ended.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::{Judge, Observer, Run};

/// A report that has not grown for this long is taken to be whole.
const INTERVAL: Duration = Duration::from_millis(200);

pub(crate) struct LiveReports<'a> {
    folder: PathBuf,
    observer: &'a dyn Observer,
    files: HashMap<PathBuf, WatchedFile>,
}

#[derive(Default)]
struct WatchedFile {
    /// The file's length at the last look, and when all of it was last shown.
    length: u64,
    shown_length: u64,
    shown_findings: usize,
}

impl<'a> LiveReports<'a> {
    pub(crate) fn of(run: &Run<'a>) -> Self {
        Self { folder: run.folder.clone(), observer: run.observer, files: HashMap::new() }
    }

    /// With no `judge`, nothing is shown. It must not share the run's suppressor, which would count each match twice.
    pub(crate) fn show_during<T>(mut self, judge: Option<Judge>, work: impl FnOnce() -> T) -> T {
        let Some(judge) = judge else { return work() };
        std::thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                while ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    self.look(&judge);
                }
            });
            work()
        })
    }

    fn look(&mut self, judge: &Judge) {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        for file in files.filter(|file| file.file_name().to_string_lossy().starts_with("report.")) {
            let watched = self.files.entry(file.path()).or_default();
            let length = file.metadata().map_or(0, |file| file.len());
            if length == watched.shown_length {
                continue;
            }
            let Ok(text) = fs::read(file.path()) else { continue };
            let mut findings = (judge.checker.definition().findings)(&String::from_utf8_lossy(&text));
            if std::mem::replace(&mut watched.length, text.len() as u64) == watched.length {
                watched.shown_length = watched.length;
            } else {
                // The checker may be in the middle of this one.
                findings.pop();
            }
            findings.drain(..watched.shown_findings.min(findings.len()));
            watched.shown_findings += findings.len();
            judge.examine(&mut findings);
            findings.into_iter().for_each(|finding| self.observer.sighted(judge.checker, finding));
        }
    }
}
