//! Empty modules that receive the instances of Phobos's templates, so that those get codegen units of their own.
//!
//! The compiler puts such an instance into the first root module that imports the template's module, however
//! indirectly (`TemplateInstance.appendToModuleMember` in DMD's source). Left alone, one of the user's modules gets
//! nearly all of them. That is often half of a package's code, and it would be generated again, on one core and after
//! everything else, whenever that module is edited.

use std::fs;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::GENERATED_MAIN;
use crate::base::cache::Cache;

/// The name of the first source of a compile, which gets the instances of druntime's templates.
pub(super) const FIRST: &str = "dubsan_host";

/// What nearly every user of Phobos loads. Each comes before those that import it, or it would get no instances.
const COMMON: [&str; 6] = [
    "std.range.primitives",
    "std.exception",
    "std.format.internal.floats",
    "std.format.internal.write",
    "std.format.write",
    "std.utf",
];

/// Modules with large templates, which get a host only if the package imports them.
const OPTIONAL: [&str; 5] = ["std.algorithm", "std.uni", "std.stdio", "std.datetime", "std.regex"];

/// Source files to add to a compile.
pub(super) struct InstanceHosts {
    /// Goes before all other sources, and imports the rest, so that they are the first to import Phobos.
    pub first: PathBuf,
    /// These go last. The compiler then writes them first, and their code is generated while it goes on.
    pub rest: Vec<PathBuf>,
}

impl InstanceHosts {
    /// `None` if `sources` make no use of Phobos, or stand in for a part of it. The compiler waits for this, so it
    /// only searches the text. A mention in a comment costs no more than an import that was not needed.
    pub(super) fn for_sources<'a>(cache: &Cache, sources: impl Iterator<Item = &'a Path>) -> Option<Self> {
        let users = sources.filter(|file| !file.to_string_lossy().ends_with(GENERATED_MAIN));
        let texts: Vec<_> = users.flat_map(fs::read).collect();
        let mention = |words: &str| texts.iter().any(|text| memmem::find(text, words.as_bytes()).is_some());
        if !mention("std.") || mention("module std.") {
            return None;
        }
        let hosted = COMMON.into_iter().chain(OPTIONAL.into_iter().filter(|package| mention(package)));
        let (mut first, mut rest) = (format!("module {FIRST};\n"), vec![]);
        for module in hosted {
            let name = format!("{FIRST}_{}", module.replace('.', "_"));
            first += &format!("static import {name};\n");
            rest.push(cache.source_holding(&format!("module {name};\nstatic import {module};\n"))?);
        }
        Some(Self { first: cache.source_holding(&first)?, rest })
    }

    /// Whether what the compiler printed is about one of these files.
    pub(super) fn are_named_in(&self, output: &str) -> bool {
        self.rest.iter().chain([&self.first]).any(|file| output.contains(&*file.to_string_lossy()))
    }
}
