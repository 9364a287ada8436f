//! The pipeline behind `dub-sanitize`, `dub-valgrind`, `dub-isolate` and `dub-sancaps`.
//!
//! Data flows one way; `docs/architecture.md` has the map:
//!
//! ```text
//! toolchain -> package -> build -> discover -> run -> report
//! ```

pub mod build;
pub mod cache;
pub mod capture;
pub mod checker;
pub mod demangle;
pub mod error;
pub mod exit;
pub mod finding;
pub mod host;
pub mod kept;
pub mod outcome;
pub mod package;
pub mod process;
pub mod report;
pub mod source;
pub mod test;
#[cfg(test)]
mod testing;
pub mod toolchain;
