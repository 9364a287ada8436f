//! The pipeline behind `dub-sanitize`, `dub-valgrind`, `dub-isolate` and `dub-sancaps`.
//!
//! Data flows one way; `docs/architecture.md` has the map:
//!
//! ```text
//! toolchain -> package -> build -> discover -> run -> report
//! ```

pub mod checker;
pub mod error;
pub mod exit;
pub mod finding;
pub mod outcome;
pub mod test;
