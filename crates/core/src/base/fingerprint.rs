//! The content of a file at one moment, in a form that can be compared with the file later.
//!
//! A modification time proves nothing: a restored backup has an old one. A file is therefore known by a hash
//! of its bytes. Its inode, size and change time, which no program can set, only spare us reading it again.

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::base::cache::Key;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub path: PathBuf,
    pub content: Content,
    status: Option<FileStatus>,
    /// Whether the file was last changed so long ago that another change would alter its `status`.
    is_settled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Content {
    Missing,
    Hash(Key),
    /// The file could not be read, or was changing. This matches nothing, not even itself.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct FileStatus {
    inode: u64,
    size: u64,
    /// The change time, as seconds and nanoseconds.
    changed: (i64, i64),
}

impl Fingerprint {
    pub(crate) fn of(path: PathBuf) -> Self {
        let (now, status) = (SystemTime::now(), FileStatus::of(&path));
        let content = match fs::metadata(&path) {
            // Reading a pipe or a device could wait for ever.
            Ok(file) if file.is_file() => {
                fs::read(&path).map_or(Content::Unknown, |bytes| Content::Hash(Key::of(bytes)))
            }
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Content::Missing
            }
            _ => Content::Unknown,
        };
        let is_settled = status.is_none_or(|status| status.predates(now));
        Self { path, content, status, is_settled }
    }

    /// The fingerprint of the same file as it is now.
    pub(crate) fn refreshed(&self) -> Self {
        if self.is_settled && self.content != Content::Unknown && FileStatus::of(&self.path) == self.status {
            return self.clone();
        }
        Self::of(self.path.clone())
    }

    pub(crate) fn is_current(&self) -> bool {
        self.has_content_of(&self.refreshed())
    }

    pub(crate) fn has_content_of(&self, other: &Self) -> bool {
        self.content == other.content && self.content != Content::Unknown
    }

    /// The file as a process found it that ran from `started` until now. `before` is its fingerprint from
    /// before that, if we have one. The content is unknown if the file may have changed meanwhile.
    pub(crate) fn as_read_since(path: PathBuf, started: SystemTime, before: Option<&Self>) -> Self {
        let now = before.map_or_else(|| Self::of(path), Self::refreshed);
        let has_held_still = match before {
            Some(before) => before.status == now.status && before.has_content_of(&now),
            None => now.status.is_some_and(|status| status.predates(started)),
        };
        if has_held_still { now } else { Self { content: Content::Unknown, ..now } }
    }
}

impl FileStatus {
    fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().map(|file: Metadata| Self {
            inode: file.ino(),
            size: file.size(),
            changed: (file.ctime(), file.ctime_nsec()),
        })
    }

    /// File times come from a clock that ticks every few milliseconds, or on some file systems every second.
    fn predates(self, moment: SystemTime) -> bool {
        let (seconds, nanoseconds) = self.changed;
        let tick = if nanoseconds == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
        let changed = SystemTime::UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        changed + tick < moment
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bytes_of_a_file_count() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.d");
        let missing = Fingerprint::of(path.clone());
        assert!(missing.is_current());
        fs::write(&path, "one").unwrap();
        let (first, modified) = (Fingerprint::of(path.clone()), path.metadata().unwrap().modified().unwrap());
        fs::write(&path, "two").unwrap();
        fs::File::open(&path).unwrap().set_modified(modified).unwrap();
        assert!(!missing.is_current() && !first.is_current());
        fs::write(&path, "one").unwrap();
        assert!(first.is_current());
    }

    #[test]
    fn a_file_that_was_saved_while_it_was_being_read_is_unknown() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.d");
        fs::write(&path, "one").unwrap();
        let (before, started) = (Fingerprint::of(path.clone()), SystemTime::now());
        assert!(Fingerprint::as_read_since(path.clone(), started, Some(&before)).is_current());
        fs::write(&path, "two").unwrap();
        for before in [Some(&before), None] {
            assert_eq!(Fingerprint::as_read_since(path.clone(), started, before).content, Content::Unknown);
        }
    }
}
