//! The per-user cache: builds and facts about tools, never verdicts.
//!
//! An entry is one file, written by rename and ending in a checksum. Runs can therefore share the folder
//! without locks, and a killed run or a damaged entry costs only the time to make it again.

use std::fs::{self, DirBuilder, File};
use std::hash::Hash;
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fmt, io};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::base::error::{OnPath, Result};
use crate::base::files::map_file;

/// Past this many bytes, the entries that were used longest ago go.
const SIZE_LIMIT: u64 = 1 << 30;

/// A hash of everything that an entry depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Key(u128);

impl Key {
    pub(crate) fn of(inputs: impl Hash) -> Self {
        let mut hasher = Xxh3::new();
        (env!("CARGO_PKG_VERSION"), inputs).hash(&mut hasher);
        Self(hasher.digest128())
    }

    /// For a value that our own code works out, and that another build of it might work out otherwise.
    pub(crate) fn of_this_build(inputs: impl Hash) -> Self {
        Self::of((env!("DUB_SANITIZE_BUILD_ID"), inputs))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

/// Tells one version of a file from the next without reading it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Stamp {
    path: PathBuf,
    state: FileState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum FileState {
    Missing,
    Present,
    Version { inode: u64, size: u64, modified: (i64, i64), changed: Option<(i64, i64)> },
    Variable(Key),
}

impl Stamp {
    /// For a file that people edit. Its change time counts too, since a tool may put the other one back.
    pub(crate) fn of(path: impl Into<PathBuf>) -> Self {
        Self::of_file(path.into(), true)
    }

    /// For a file that a build wrote. dub makes links to those, which alters their change time.
    pub(crate) fn of_output(path: impl Into<PathBuf>) -> Self {
        Self::of_file(path.into(), false)
    }

    fn of_file(path: PathBuf, with_change_time: bool) -> Self {
        let state = path.metadata().map_or(FileState::Missing, |file| FileState::Version {
            inode: file.ino(),
            size: file.size(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: with_change_time.then(|| (file.ctime(), file.ctime_nsec())),
        });
        Self { path, state }
    }

    /// For a file whose contents do not matter.
    pub(crate) fn of_presence(path: PathBuf) -> Self {
        Self { state: if path.exists() { FileState::Present } else { FileState::Missing }, path }
    }

    /// For an environment variable.
    pub(crate) fn of_variable(name: impl Into<PathBuf>) -> Self {
        let name = name.into();
        Self { state: FileState::Variable(Key::of(env::var_os(&name))), path: name }
    }

    pub(crate) fn is_current(&self) -> bool {
        match self.state {
            FileState::Present => self.path.exists(),
            FileState::Variable(_) => *self == Self::of_variable(&self.path),
            FileState::Version { changed: None, .. } => *self == Self::of_output(&self.path),
            _ => *self == Self::of(&self.path),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cache {
    folder: PathBuf,
    /// False for a fallback, which goes when the command ends.
    lasts: bool,
}

impl Cache {
    /// The user's cache, or `fallback` for a user who has no place for one.
    pub(crate) fn open(fallback: PathBuf) -> Self {
        let folder = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let usual = folder("DUB_SANITIZE_CACHE")
            .or_else(|| Some(folder("XDG_CACHE_HOME")?.join("dub-sanitize")))
            .or_else(|| Some(folder("HOME")?.join(".cache/dub-sanitize")));
        let usable = |folder: &PathBuf| DirBuilder::new().recursive(true).mode(0o700).create(folder).is_ok();
        let usual = usual.filter(usable);
        if usual.is_none() {
            tracing::warn!("no cache folder can be made, so nothing is remembered after this command");
        }
        Self { lasts: usual.is_some(), folder: usual.unwrap_or(fallback) }
    }

    pub(crate) fn get(&self, key: Key) -> Option<Vec<u8>> {
        let path = self.entry(key);
        let mut bytes = fs::read(&path).ok()?;
        let checksum = bytes.split_off(bytes.len().checked_sub(16)?);
        let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        (checksum == xxh3_128(&bytes).to_le_bytes()).then_some(bytes)
    }

    pub(crate) fn has(&self, key: Key) -> bool {
        self.entry(key).exists()
    }

    /// A cache that cannot be written only makes the next run slower, so failure is only logged.
    pub(crate) fn put(&self, key: Key, bytes: &[u8]) {
        let write = || -> io::Result<()> {
            fs::create_dir_all(self.entries())?;
            let mut file = tempfile::NamedTempFile::new_in(self.entries())?;
            file.write_all(bytes)?;
            file.write_all(&xxh3_128(bytes).to_le_bytes())?;
            Ok(file.persist(self.entry(key)).map(drop)?)
        };
        if let Err(cause) = write() {
            tracing::warn!("cannot write to the cache in {}: {cause}", self.folder.display());
            self.remove(key);
        }
        // Pruning lists the folder. Doing it by chance, in proportion to what is added, keeps that cheap.
        if fastrand::u64(..SIZE_LIMIT / 32) < bytes.len() as u64 + 4096 {
            self.prune(SIZE_LIMIT);
        }
    }

    /// Like `put`, for an entry that usually holds these bytes already.
    pub(crate) fn put_if_new(&self, key: Key, bytes: &[u8]) {
        if self.get(key).as_deref() != Some(bytes) {
            self.put(key, bytes);
        }
    }

    /// Puts the file that is known by `key` at `path`, where `make` writes it if there is none.
    #[track_caller]
    pub(crate) fn provide(&self, key: Key, path: &Path, make: impl FnOnce() -> Result<()>) -> Result<()> {
        let cached = self.get(key);
        log_lookup(key, if cached.is_some() { "hit" } else { "miss" });
        match cached {
            Some(bytes) => fs::write(path, bytes).on("write", path),
            None => make().and_then(|()| fs::read(path).on("read", path)).map(|bytes| self.put(key, &bytes)),
        }
    }

    /// Like `provide`, for a file that is too large to read in every run. Returns a path in the cache, or `spare`,
    /// where `make` writes the file, if the cache cannot take it.
    #[track_caller]
    pub(crate) fn large_file(
        &self,
        key: Key,
        spare: &Path,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let path = self.entry(key).with_extension("large");
        // In place of a checksum, an ordinary entry holds its length and a hash of its start. Both survive a copy
        // of the cache, as CI makes between runs.
        let identity =
            || map_file(&path).ok().map(|bytes| (bytes.len(), Key::of(bytes.chunks(1 << 16).next())));
        if identity().is_some() && identity() == self.get_value(key) {
            log_lookup(key, "hit");
            let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
            return Ok(path);
        }
        log_lookup(key, "miss");
        make(spare)?;
        let store = || -> io::Result<()> {
            fs::create_dir_all(self.entries())?;
            let mut file = tempfile::NamedTempFile::new_in(self.entries())?;
            io::copy(&mut File::open(spare)?, &mut file)?;
            Ok(file.persist(&path).map(drop)?)
        };
        if let Err(cause) = store() {
            tracing::warn!("cannot write to the cache in {}: {cause}", self.folder.display());
            return Ok(spare.to_owned());
        }
        self.put_value(key, &identity());
        self.prune(SIZE_LIMIT);
        Ok(path)
    }

    /// Waits until no other run holds `key`, and holds it until the result is dropped. It only saves work, so a
    /// cache that cannot be locked gives `None`.
    pub(crate) fn take_turn(&self, key: Key) -> Option<File> {
        fs::create_dir_all(self.entries()).ok()?;
        let file = File::create(self.entry(key).with_extension("lock")).ok()?;
        file.lock().ok().map(|()| file)
    }

    /// Keeps `text` in a plain file for the user to read, for as long as there is room.
    pub(crate) fn publish(&self, text: &str) -> Option<PathBuf> {
        if text.is_empty() || !self.lasts {
            return None;
        }
        let path = self.entries().join(format!("report-{:.12}.txt", Key::of(text).to_string()));
        fs::create_dir_all(self.entries()).and_then(|()| fs::write(&path, text)).ok().map(|()| path)
    }

    /// A plain file of `text` for another program to read, at the same path in every run.
    pub(crate) fn file_holding(&self, text: &str) -> Option<PathBuf> {
        self.plain_file(text, "txt")
    }

    /// Like `file_holding`, for D source.
    pub(crate) fn source_holding(&self, text: &str) -> Option<PathBuf> {
        self.plain_file(text, "d")
    }

    fn plain_file(&self, text: &str, extension: &str) -> Option<PathBuf> {
        let path = self.folder.join(format!("{}.{extension}", Key::of(text)));
        if !fs::read(&path).is_ok_and(|bytes| bytes == text.as_bytes()) {
            let mut file = tempfile::NamedTempFile::new_in(&self.folder).ok()?;
            file.write_all(text.as_bytes()).ok()?;
            file.persist(&path).ok()?;
        }
        Some(path)
    }

    pub(crate) fn remove(&self, key: Key) {
        let _ = fs::remove_file(self.entry(key));
    }

    pub(crate) fn get_value<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        serde_json::from_slice(&self.get(key)?).ok()
    }

    pub(crate) fn put_value(&self, key: Key, value: &impl Serialize) {
        if let Ok(bytes) = serde_json::to_vec(value) {
            self.put(key, &bytes);
        }
    }

    /// The value under `key`, made by `make` when there is none. Errors are not remembered.
    #[track_caller]
    pub(crate) fn remember<T: Serialize + DeserializeOwned>(
        &self,
        key: Key,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.remember_while(key, || Ok((make()?, vec![])))
    }

    /// Like `remember`, for a value that also depends on files which only `make` can name.
    #[track_caller]
    pub(crate) fn remember_while<T: Serialize + DeserializeOwned>(
        &self,
        key: Key,
        make: impl FnOnce() -> Result<(T, Vec<Stamp>)>,
    ) -> Result<T> {
        let key = Key::of_this_build(key);
        match self.get_value::<(T, Vec<Stamp>)>(key) {
            None => log_lookup(key, "miss"),
            Some((value, stamps)) => match stamps.iter().find(|stamp| !stamp.is_current()) {
                Some(stamp) => log_lookup(key, &format!("stale, as {} has changed", stamp.path.display())),
                None => {
                    log_lookup(key, "hit");
                    return Ok(value);
                }
            },
        }
        let made = make()?;
        self.put_value(key, &made);
        Ok(made.0)
    }

    fn prune(&self, limit: u64) {
        let Ok(listing) = fs::read_dir(self.entries()) else { return };
        let mut entries: Vec<(Duration, u64, PathBuf)> = listing
            .filter_map(|entry| {
                let (path, file) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?))).ok()?;
                Some((file.modified().ok()?.elapsed().unwrap_or_default(), file.blocks() * 512, path))
            })
            .collect();
        entries.sort();
        let mut kept = 0;
        for (_, size, path) in entries {
            kept += size;
            if kept > limit {
                let _ = fs::remove_file(path);
            }
        }
    }

    fn entries(&self) -> PathBuf {
        self.folder.join("entries")
    }

    fn entry(&self, key: Key) -> PathBuf {
        self.entries().join(key.to_string())
    }
}

/// A key is only a hash, so the log names the code that asked.
#[track_caller]
fn log_lookup(key: Key, result: &str) {
    let caller = std::panic::Location::caller();
    tracing::debug!(%key, "{}:{}: {result}", caller.file(), caller.line());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cache() -> (tempfile::TempDir, Cache) {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path().to_owned(), lasts: true };
        (folder, cache)
    }

    #[test]
    fn a_damaged_entry_is_a_miss() {
        let (_folder, cache) = cache();
        let key = Key::of("entry");
        cache.put(key, b"object code");
        assert_eq!(cache.get(key).unwrap(), b"object code");
        let whole = fs::read(cache.entry(key)).unwrap();
        for damaged in [&whole[..0], &whole[..20], &[b"O", &whole[1..]].concat()] {
            fs::write(cache.entry(key), damaged).unwrap();
            assert_eq!(cache.get(key), None);
        }
    }

    #[test]
    fn a_value_is_made_again_when_its_file_changes() {
        let (folder, cache) = cache();
        let file = folder.path().join("recipe");
        let ask =
            |value: u32| cache.remember_while(Key::of(1), || Ok((value, vec![Stamp::of(&file)]))).unwrap();
        assert_eq!([ask(1), ask(2)], [1, 1]);
        fs::write(&file, "new").unwrap();
        assert_eq!(ask(3), 3);
    }

    #[test]
    fn pruning_keeps_what_was_used_last() {
        let (_folder, cache) = cache();
        for age in 1..=3 {
            cache.put(Key::of(age), &[7; 100_000]);
            let used = SystemTime::now() - Duration::from_secs(age * 60);
            File::open(cache.entry(Key::of(age))).unwrap().set_modified(used).unwrap();
        }
        cache.get(Key::of(3u64));
        cache.prune(250_000);
        assert_eq!([1u64, 2, 3].map(|age| cache.get(Key::of(age)).is_some()), [true, false, true]);
    }
}
