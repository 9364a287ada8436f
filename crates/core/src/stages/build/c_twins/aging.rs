//! Has `make` compile again the objects that have no twin yet, by making them look old.
//!
//! No content changes. If we are killed meanwhile, the user's next `make` only repeats those compiles.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::{Twins, has_plain_code};
use crate::base::cache::{Cache, Key};
use crate::base::files::map_file;
use crate::base::platform::elf::objects_in;

/// Older than any source, yet not the time 0 that some tools take for a missing file.
const LONG_AGO: Duration = Duration::from_secs(2);

/// Files that have been made to look old, with their true times. Dropping this gives those back to the files that
/// nothing has replaced.
#[derive(Default)]
pub(crate) struct Aged(Vec<(PathBuf, SystemTime, Key)>);

impl Aged {
    /// Ages each object and archive below `folders` that has plain C code without a twin, unless that has been
    /// tried before.
    pub(crate) fn in_folders<'a>(
        cache: &Cache,
        twins: &Twins,
        folders: impl Iterator<Item = &'a Path>,
    ) -> Self {
        let is_visible = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let entries = folders.flat_map(|folder| WalkDir::new(folder).into_iter().filter_entry(is_visible));
        let files =
            entries.flatten().filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
        let mut aged = Self::default();
        for file in files.filter(|file| file.extension().is_some_and(|ending| ending == "o" || ending == "a"))
        {
            let Ok(bytes) = map_file(&file) else { continue };
            let tried = Key::of(("aged", twins, &*bytes));
            let lacks_twin =
                |object: &[u8]| has_plain_code(object) && !is_d(object) && !cache.has(twins.key_for(object));
            if cache.has(tried) || !objects_in(&bytes).into_iter().any(lacks_twin) {
                continue;
            }
            let Ok(time) = file.metadata().and_then(|file| file.modified()) else { continue };
            if time != long_ago() && set_time(&file, long_ago()) {
                tracing::info!("{} has no instrumented twin, so it is made to look old", file.display());
                aged.0.push((file, time, tried));
            }
        }
        aged
    }

    /// Call once the recipe's commands have run. Whatever still has no twin is not aged again.
    pub(crate) fn settle(self, cache: &Cache, twins: &Twins) {
        for (file, _, tried) in &self.0 {
            let has_twin = |object: &[u8]| !has_plain_code(object) || cache.has(twins.key_for(object));
            if !map_file(file).is_ok_and(|bytes| objects_in(&bytes).into_iter().all(has_twin)) {
                cache.put(*tried, &[]);
            }
        }
    }
}

impl Drop for Aged {
    fn drop(&mut self) {
        for (file, time, _) in &self.0 {
            if file.metadata().and_then(|file| file.modified()).is_ok_and(|now| now == long_ago()) {
                set_time(file, *time);
            }
        }
    }
}

/// Every D module's object has this section.
fn is_d(object: &[u8]) -> bool {
    memchr::memmem::find(object, b"minfo\0").is_some()
}

fn long_ago() -> SystemTime {
    SystemTime::UNIX_EPOCH + LONG_AGO
}

fn set_time(file: &Path, time: SystemTime) -> bool {
    File::open(file).and_then(|file| file.set_modified(time)).is_ok()
}
