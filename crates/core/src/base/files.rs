//! Reads and writes whole files, with errors that name the file.

use std::fs::{self, File};
use std::path::Path;

use memmap2::Mmap;

use super::error::{OnPath, Result};

/// Writes a file, making its folder first.
pub(crate) fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, contents))
        .on("write", path)
}

/// Reads a built file, as far as it is used.
pub(crate) fn map_file(path: &Path) -> Result<Mmap> {
    // SAFETY: linkers and dub replace a binary rather than write into it.
    File::open(path).and_then(|file| unsafe { Mmap::map(&file) }).on("read", path)
}
