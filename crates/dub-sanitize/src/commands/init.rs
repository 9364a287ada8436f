//! `dub-sanitize init`.

use std::path::PathBuf;

use dub_sanitize_core::{Exit, Format, InitOptions, Terminal, Verbosity};

#[derive(Debug, clap::Args)]
pub struct Init {
    /// Change nothing; show what `init` would change, and exit 1 if there is anything
    #[arg(long, conflicts_with = "remove")]
    check: bool,
    /// Take out what `init` added
    #[arg(long)]
    remove: bool,
    /// Include every sub-package
    #[arg(long)]
    workspace: bool,
    /// Write a git pre-commit hook that runs `dub-sanitize --changed`, in place of the build types
    #[arg(long)]
    hook: bool,
    /// The package's folder [default: the nearest one from here upwards]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// The dub that must accept the edited recipe
    #[arg(long, value_name = "PATH")]
    dub: Option<PathBuf>,
}

impl Init {
    pub fn run(self) -> Exit {
        let Self { check, remove, workspace, hook, root, dub } = self;
        let terminal = Terminal::new(Format::Human, None, Verbosity::Normal);
        dub_sanitize_core::init(&InitOptions { check, remove, workspace, hook, root, dub }, &terminal)
    }
}
