//! `dub-sancaps`.

use std::path::PathBuf;

use clap::Parser;
use dub_sanitize_core::{Exit, Kind, Verbosity, show_capabilities};

use super::Invocation;
use super::look::Look;
use super::runners::kinds;

/// Says which checkers work here, by planting a defect for each
#[derive(Debug, Parser)]
#[command(
    name = "dub-sancaps",
    version,
    after_help = "\
Examples:
  dub-sancaps
  dub-sancaps --compiler gdc --format json
  dub-sancaps --require thread       fail a CI job early"
)]
pub struct DubSancaps {
    /// Exit with 69 unless this checker works; may be repeated
    #[arg(long, value_name = "CHECKER", value_parser = kinds([Kind::sanitizers(), Kind::valgrind_tools()].concat()))]
    require: Vec<Kind>,
    /// The D compiler [default: $DC, dub's setting, or one on PATH that can run each checker]
    #[arg(long, value_name = "DC")]
    compiler: Option<PathBuf>,
    #[command(flatten)]
    look: Look,
}

impl Invocation for DubSancaps {
    fn run(self) -> Exit {
        show_capabilities(self.compiler.as_deref(), &self.require, &self.look.terminal(Verbosity::Normal))
    }
}
