//! What we rely on in ELF files and in the linkers that write them: GNU ld, gold and lld.

use std::path::{Path, PathBuf};
use std::{fs, io};

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol};

use crate::base::error::{OnPath, Result};
use crate::base::files::map_file;

/// How the name of a shared library ends.
pub(crate) const SHARED_LIBRARY: &str = ".so";

/// The linker flag for the system's zlib, which works without its development package.
pub(crate) const SYSTEM_ZLIB: &str = "-l:libz.so.1";

/// The names of the sections through which a program calls into shared libraries start with this.
pub(crate) const LINKAGE_TABLE: &str = ".plt";

/// The section from which position-independent code loads addresses.
pub(crate) const OFFSET_TABLE: &str = ".got";

/// Whether `bytes` are the beginning of a program, but not the whole of it.
pub(crate) fn is_cut_short(bytes: &[u8]) -> bool {
    bytes.is_empty() || bytes.starts_with(b"\x7fELF") && object::File::parse(bytes).is_err()
}

/// Whether a flag makes the linker leave symbols out.
pub(crate) fn strips(linker_flag: &str) -> bool {
    ["-s", "-S", "-x", "--strip-all", "--strip-debug", "--discard-all"].contains(&linker_flag)
}

/// The linker flags that put the runtime's hooks in place. A function in `object` called `__wrap_f` takes the calls
/// that other objects make to `f`, and one called `__override_f` takes the place of `f` altogether.
pub(crate) fn hook_flags(object: &Path) -> Result<Vec<String>> {
    let bytes = map_file(object)?;
    let files = objects_in(&bytes).into_iter().map(object::File::parse).collect::<object::Result<Vec<_>>>();
    let files = files.map_err(io::Error::other).on("read", object)?;
    let symbols = files.iter().flat_map(|file| file.symbols());
    let defined = symbols.filter(|symbol| symbol.is_global() && !symbol.is_undefined());
    let flag = |name: &str| match name.strip_prefix("__override_") {
        Some(target) => Some(format!("--defsym={target}={name}")),
        None => name.strip_prefix("__wrap_").map(|target| format!("--wrap={target}")),
    };
    Ok(defined.filter_map(|symbol| flag(symbol.name().ok()?)).collect())
}

/// The objects in an archive, or the one that `bytes` are.
pub(crate) fn objects_in(bytes: &[u8]) -> Vec<&[u8]> {
    match ArchiveFile::parse(bytes) {
        Ok(archive) => archive.members().flatten().filter_map(|member| member.data(bytes).ok()).collect(),
        Err(_) => vec![bytes],
    }
}

/// Writes a linker script at `path`, which a linker takes in place of one object and reads as all of `objects`.
pub(crate) fn write_object_list(path: &Path, objects: &[PathBuf]) -> io::Result<()> {
    let names: String = objects.iter().map(|object| format!("\"{}\"\n", object.display())).collect();
    fs::write(path, format!("INPUT(\n{names})\n"))
}
