//! Lets programs that build side by side share the builds of their dependencies.
//!
//! Each program's dub builds into a folder of its own, since test programs often have one name, and dub would put
//! them all at one path. The compiler wrapper moves each dependency's build to a common folder, and leaves a link.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::arguments::Arguments;
use crate::base::error::{OnPath, Result};
use crate::dlang::toolchain::Family;

/// The name of the common folder, which lies beside those of the programs.
const COMMON: &str = "dependencies";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SharedOutputs {
    pub program: PathBuf,
    /// Where this program's dub builds. Its name must occur in no other path.
    pub folder: PathBuf,
}

impl SharedOutputs {
    /// Has `perform` carry out the compiler call `given`: as it is for the program, and in the common folder for a
    /// dependency. Returns whether it succeeded.
    pub(super) fn perform(
        &self,
        given: Arguments,
        dialect: Family,
        perform: impl FnOnce(Arguments) -> Result<bool>,
    ) -> Result<bool> {
        let is_program = |source: &Path| source.canonicalize().is_ok_and(|file| file == self.program);
        let is_dependency = !given.links_an_executable() && !given.sources().any(is_program);
        let own_name = self.folder.file_name().unwrap_or_default().to_string_lossy();
        let Some(expected) = given.output(dialect).filter(|path| is_dependency && path.contains(&*own_name))
        else {
            return perform(given);
        };
        let moved = |word: &str| word.replace(&*own_name, COMMON);
        let output = std::path::absolute(moved(expected)).on("find", expected)?;
        fs::create_dir_all(output.with_file_name("")).on("create the folder of", &output)?;

        // One dependency builds at a time, as older dubs give them all one folder for their objects.
        let common = self.folder.with_file_name(COMMON);
        let _turn =
            File::open(&common).and_then(|folder| folder.lock().map(|()| folder)).on("lock", &common)?;
        if !perform(Arguments(given.0.iter().map(|word| moved(word)).collect()))? {
            return Ok(false);
        }
        let _ = fs::remove_file(expected);
        std::os::unix::fs::symlink(&output, expected).on("create", expected).map(|()| true)
    }
}
