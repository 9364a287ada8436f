//! Works out what `dub test` would build here: which packages, in which configurations, to which paths.

mod description;
mod outline;
mod programs;
mod project;
mod suite;

use std::path::PathBuf;

pub(crate) use description::Describer;
pub(crate) use programs::find_programs;
pub(crate) use project::{Member, Project};
pub(crate) use suite::{Main, Suite, TempBuild};

/// The user's choices about what to build.
#[derive(Clone, Debug, Default, Hash)]
pub struct Request {
    pub root: Option<PathBuf>,
    pub packages: Vec<String>,
    pub workspace: bool,
    pub single: Option<PathBuf>,
    pub config: Option<String>,
    /// Stands in for `config` in the packages that it fits.
    pub default_config: Option<String>,
    pub build_type: Option<String>,
    pub dub_args: Vec<String>,
    /// The package's program, not its tests.
    pub program: bool,
}
