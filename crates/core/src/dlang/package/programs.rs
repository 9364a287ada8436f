//! The single-file programs that `--programs` names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};

/// The files that `globs` match, in order of name. Both count from `root`.
pub(crate) fn find_programs(root: &Path, globs: &[String]) -> Result<Vec<PathBuf>> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let mut programs = BTreeSet::new();
    for text in globs {
        let pattern = Path::new(&glob::Pattern::escape(&root.to_string_lossy())).join(text);
        let matches = glob::glob_with(&pattern.to_string_lossy(), options)
            .map_err(|cause| Error::usage(format!("{text} is no glob: {}", cause.msg)))?;
        // A folder that cannot be read may hold programs.
        let mut files = matches
            .collect::<std::result::Result<Vec<_>, _>>()
            .map_err(|cause| Error::usage(format!("cannot search for {text}: {cause}")))?;
        files.retain(|file| !file.is_dir() && file.extension().is_some_and(|ending| ending == "d"));
        if files.is_empty() {
            return Err(Error::usage(format!("no program matches {text}"))
                .with_help(format!("the glob must match .d files, and counts from {}", root.display())));
        }
        programs
            .extend(files.iter().map(|file| file.strip_prefix(root).unwrap_or(file).components().collect()));
    }
    Ok(programs.into_iter().collect())
}
