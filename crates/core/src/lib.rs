//! The pipeline behind `dub-sanitize`, `dub-valgrind`, `dub-isolate` and `dub-sancaps`.
//!
//! Data flows one way; `docs/architecture.md` has the map:
//!
//! ```text
//! toolchain -> package -> build -> discover -> run -> report
//! ```

#[cfg(windows)]
compile_error!("dub-sanitize does not support Windows; use it under WSL");

pub mod build;
pub mod cache;
pub mod caps;
pub mod capture;
pub mod changed;
pub mod checker;
pub mod config;
pub mod demangle;
pub mod discover;
pub mod document;
pub mod error;
pub mod exit;
pub mod file_watch;
pub mod finding;
pub mod fingerprint;
pub mod git;
pub mod helper;
pub mod host;
pub mod init;
pub mod kept;
pub mod log;
pub mod options;
pub mod outcome;
pub mod package;
pub mod pipeline;
pub mod process;
pub mod recipe;
pub mod report;
pub mod run;
pub mod select;
pub mod source;
pub mod suppress;
pub mod symbolize;
mod sync;
pub mod test;
#[cfg(test)]
mod testing;
pub mod toolchain;

pub use caps::show_capabilities;
pub use exit::Exit;
pub use helper::serve_as_helper;
pub use init::{InitOptions, init};
pub use log::start_logging;
pub use options::{Audience, Declaration, Kind, Options, Shape};
pub use pipeline::run_tests;
pub use report::terminal::{Format, Terminal, Verbosity};
