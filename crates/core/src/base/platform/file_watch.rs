//! Learns from the kernel which files in some folders are opened, by whatever process and in whatever way.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

pub(crate) struct FileWatch {
    /// `None` if the system has refused to watch one of the folders.
    events: Option<OwnedFd>,
    folders: HashMap<i32, PathBuf>,
}

#[derive(Default)]
pub(crate) struct Accesses {
    pub files: BTreeSet<PathBuf>,
    pub written: BTreeSet<PathBuf>,
    pub folders: BTreeSet<PathBuf>,
    /// Whether there may have been more.
    pub is_partial: bool,
}

impl FileWatch {
    pub(crate) fn start<'a>(folders: impl IntoIterator<Item = &'a Path>) -> Self {
        let mut watched = HashMap::new();
        let watch_all = |events: OwnedFd| {
            for folder in folders {
                match inotify::add_watch(&events, folder, WatchFlags::OPEN | WatchFlags::MODIFY) {
                    Err(Errno::NOENT) => {}
                    added => drop(watched.insert(added?, folder.to_owned())),
                }
            }
            Ok(events)
        };
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).and_then(watch_all).ok();
        Self { events, folders: watched }
    }

    /// Adds what has happened since the last call to `accesses`.
    pub(crate) fn drain_into(&self, accesses: &mut Accesses) {
        let Some(events) = &self.events else {
            accesses.is_partial = true;
            return;
        };
        let mut buffer = [MaybeUninit::uninit(); 16 * 1024];
        let mut reader = inotify::Reader::new(events, &mut buffer);
        while let Ok(event) = reader.next() {
            let what = event.events();
            accesses.is_partial |= what.contains(ReadFlags::QUEUE_OVERFLOW);
            let Some(folder) = self.folders.get(&event.wd()) else { continue };
            let path = event
                .file_name()
                .map_or(folder.clone(), |name| folder.join(OsStr::from_bytes(name.to_bytes())));
            if what.contains(ReadFlags::MODIFY) {
                accesses.written.insert(path);
            } else if what.contains(ReadFlags::ISDIR) {
                accesses.folders.insert(path);
            } else if what.contains(ReadFlags::OPEN) {
                accesses.files.insert(path);
            }
        }
    }
}

/// Closing takes the kernel some ten milliseconds, which need not be ours.
impl Drop for FileWatch {
    fn drop(&mut self) {
        let events = self.events.take();
        std::thread::spawn(move || drop(events));
    }
}
