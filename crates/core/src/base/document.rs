//! A text file that the user writes and we may edit: read within a limit, and replaced in one step.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use crate::base::error::{Error, OnPath, Result};
use crate::base::text::printable;

const LARGEST: usize = 8_000_000;

pub(crate) struct Document {
    pub path: PathBuf,
    pub text: String,
}

impl Document {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let mut bytes = vec![];
        File::open(path)
            .and_then(|file| file.take(LARGEST as u64 + 1).read_to_end(&mut bytes))
            .on("read", path)
            .map_err(Error::into_usage)?;
        check_size(path, "is", bytes.len())?;
        let with = |text| Self { path: path.to_owned(), text };
        String::from_utf8(bytes).map(with).map_err(|error| {
            let readable = with(String::from_utf8_lossy(error.as_bytes()).into_owned());
            readable.error_at(error.utf8_error().valid_up_to(), "this is not UTF-8 text")
        })
    }

    /// A file that is not there reads as empty.
    pub(crate) fn read_optional(path: &Path) -> Result<Self> {
        match fs::symlink_metadata(path) {
            Ok(_) => Self::read(path),
            Err(_) => Ok(Self { path: path.to_owned(), text: String::new() }),
        }
    }

    /// A usage error that gives the line and column of the byte at `offset`.
    pub(crate) fn error_at(&self, offset: usize, cause: &str) -> Error {
        let before = self.text[..offset].trim_start_matches('\u{feff}');
        let line = before.matches(['\r', '\n']).count() - before.matches("\r\n").count() + 1;
        let column = before.chars().rev().take_while(|c| !matches!(c, '\r' | '\n')).count() + 1;
        Error::usage(format!("{}:{line}:{column}: {}", shown(&self.path), printable(cause)))
    }

    /// Whether `text` could be read back.
    pub(crate) fn check_fits(&self, text: &str) -> Result<()> {
        check_size(&self.path, "would be", text.len())
    }

    /// Puts `text` in place by a rename, keeping the file's mode and owner, and any symbolic link to it.
    pub(crate) fn replace(&self, text: &str) -> Result<()> {
        self.check_fits(text)?;
        let target = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let write = || -> io::Result<()> {
            let mut new = tempfile::Builder::new()
                .prefix(".dub-sanitize-")
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(target.with_file_name("."))?;
            if let Ok(old) = target.metadata() {
                // A rename would get past a file that the user has made read-only.
                rustix::fs::access(&target, rustix::fs::Access::WRITE_OK)?;
                let _ = fchown(&new, Some(old.uid()), Some(old.gid()));
                new.as_file().set_permissions(old.permissions())?;
            }
            new.write_all(text.as_bytes())?;
            new.as_file().sync_all()?;
            if fs::read(&target).unwrap_or_default() != self.text.as_bytes() {
                return Err(io::Error::other("something else has just changed it"));
            }
            Ok(new.persist(&target).map(drop)?)
        };
        write().on("write", shown(&self.path)).map_err(Error::into_usage)
    }
}

/// A path for a message: relative when it is under the working folder.
pub(crate) fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    printable(&path.strip_prefix(here).unwrap_or(path).to_string_lossy()).into_owned()
}

fn check_size(path: &Path, verb: &str, size: usize) -> Result<()> {
    if size > LARGEST {
        return Err(Error::usage(format!("{} {verb} larger than {} MB", shown(path), LARGEST / 1_000_000)));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_made_since_the_reading_is_not_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("recipe");
        let document = Document::read_optional(&path).unwrap();
        fs::write(&path, "theirs").unwrap();
        assert!(document.replace("ours").unwrap_err().message.contains("just changed"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "theirs");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_place_counts_characters_and_every_kind_of_line_end() {
        let document = Document { path: "f".into(), text: "\u{feff}a\r\nb\rc\né!".into() };
        assert_eq!(document.error_at(3, "x").message, "f:1:1: x");
        assert_eq!(document.error_at(document.text.len() - 1, "x").message, "f:4:2: x");
    }
}
