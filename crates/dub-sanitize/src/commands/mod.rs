//! The four command lines. Each is parsed here and carried out by the core crate.

mod declared;
mod init;
mod look;
mod runners;
mod sancaps;

use std::process::ExitCode;

use dub_sanitize_core::{Exit, serve_as_helper, start_logging};
pub use runners::{DubIsolate, DubSanitize, DubValgrind};
pub use sancaps::DubSancaps;

/// A parsed command line, ready to be carried out.
pub trait Invocation: clap::Parser {
    fn run(self) -> Exit;
}

pub fn main<T: Invocation>() -> ExitCode {
    start_logging();
    if let Some(exit) = serve_as_helper() {
        return exit;
    }
    std::panic::catch_unwind(|| T::parse().run()).unwrap_or(Exit::Internal).into()
}
