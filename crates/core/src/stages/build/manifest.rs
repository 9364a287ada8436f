//! What one call of the compiler read and wrote. The call can be skipped for as long as all of that is unchanged.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::base::cache::{Key, Stamp};
use crate::base::fingerprint::Fingerprint;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// A hash of the command line, and of what else decides its meaning.
    pub command: Key,
    /// The same, less the names of the source files.
    pub flags: Key,
    /// Every file that was read, by absolute path.
    pub inputs: Vec<Fingerprint>,
    /// False if the compiler may have read more than `inputs`.
    pub is_complete: bool,
    /// A hash of the names that an import could have found. A new file can hide another, or make a
    /// `__traits(compiles, import(...))` true, without any input having changed.
    pub importable: Key,
    /// The files that were written, and the objects of an earlier call that went into them.
    pub outputs: Vec<Stamp>,
    /// The user's flags that take checks away.
    pub weakening_flags: Vec<String>,
    /// What a link had to take without instrumentation.
    pub unchecked: Vec<String>,
}

impl Manifest {
    /// Brings `inputs` up to date, and returns whether they all still hold what they did.
    pub(crate) fn refresh(&mut self) -> bool {
        let mut is_unchanged = self.is_complete;
        for input in &mut self.inputs {
            let now = input.refreshed();
            is_unchanged &= now.has_content_of(input);
            *input = now;
        }
        is_unchanged && self.outputs.iter().all(Stamp::is_current)
    }
}

/// What all the calls of one build read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BuildInputs {
    pub files: HashMap<PathBuf, Fingerprint>,
    /// Changes when any call's flags do.
    pub flags: Key,
    pub is_complete: bool,
}

impl BuildInputs {
    pub(crate) fn of(manifests: &[Manifest]) -> Self {
        let mut flags: Vec<_> = manifests.iter().map(|manifest| manifest.flags).collect();
        flags.sort();
        let inputs = manifests.iter().flat_map(|manifest| &manifest.inputs);
        Self {
            files: inputs.map(|input| (input.path.clone(), input.clone())).collect(),
            flags: Key::of(flags),
            is_complete: !manifests.is_empty() && manifests.iter().all(|manifest| manifest.is_complete),
        }
    }
}

/// Whether an `import` declaration can name this file.
pub(crate) fn is_module(file: &Path) -> bool {
    file.extension()
        .and_then(OsStr::to_str)
        .is_some_and(|ending| matches!(ending, "d" | "di" | "c" | "i" | "h"))
}

/// The files that an import could find in `module_folders` or the working folder, and a string import in
/// `string_folders`.
pub(super) fn importable_files<'a>(
    module_folders: impl Iterator<Item = &'a str>,
    string_folders: impl Iterator<Item = &'a str>,
) -> Vec<PathBuf> {
    let in_working_folder = files_under(".", 1);
    let modules = module_folders.flat_map(|folder| files_under(folder, usize::MAX)).chain(in_working_folder);
    let texts = string_folders.flat_map(|folder| files_under(folder, usize::MAX));
    modules.filter(|file| is_module(file)).chain(texts).collect()
}

fn files_under(folder: &str, depth: usize) -> impl Iterator<Item = PathBuf> + use<> {
    let is_a_tools = |name: &str| matches!(name, ".git" | ".dub") || name.contains(".dub-sanitize-");
    let entries = WalkDir::new(folder).max_depth(depth).follow_links(true).sort_by_file_name().into_iter();
    entries
        .filter_entry(move |entry| !is_a_tools(&entry.file_name().to_string_lossy()))
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
}
