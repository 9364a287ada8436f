//! Everything behind `dub-sanitize`, `dub-valgrind`, `dub-isolate` and `dub-sancaps`, apart from parsing arguments.
//!
//! The modules below are layers, listed from the lowest to the highest. Each imports only those before it, which
//! `tests/layers.rs` holds it to. `docs/architecture.md` follows one run through them.

// Anywhere else the crate is empty, and the commands only say that they cannot run.
#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#![warn(unreachable_pub)]

// The machine: errors, files, the cache, git and processes.
mod base;

// What a run is about: tests, findings and outcomes, as plain data.
mod model;

// The D language and its tools: sources, symbols, binaries, recipes, compilers and dub.
mod dlang;

// How each checker is built in, started and understood.
mod checker;

// The steps of a run: build, discover, select, run and suppress.
mod stages;

// Outcomes as text, JSON, JUnit and SARIF.
mod report;

// The commands: options, configuration, and the order of the stages.
mod app;

#[cfg(test)]
mod test_support;

pub use app::helper::serve_as_helper;
pub use app::init::{InitOptions, init};
pub use app::options::{Audience, Declaration, Kind, Options, Shape};
pub use app::pipeline::run_tests;
pub use app::probe::show_capabilities;
pub use base::exit::Exit;
pub use base::log::start_logging;
pub use report::terminal::{Format, Terminal, Verbosity};

/// What the workspace's own end-to-end tests and benchmark measure directly. It may change in any release.
#[doc(hidden)]
pub mod internals {
    pub use crate::dlang::demangle::{short_name, stable_name};
    pub use crate::dlang::source::Source;
}
