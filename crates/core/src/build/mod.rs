//! Has dub build a suite in the user's own tree, with one of our binaries standing in as the compiler.

mod arguments;
mod depfile;
mod direct;
mod dub_run;
mod flags;
mod manifest;
mod pieces;
mod runtime;
pub mod stand_in;
mod step;

pub use direct::build_module;
pub use dub_run::{Built, build};
pub use flags::Purpose;
pub use manifest::{BuildInputs, is_module};
pub use runtime::Runtime;
pub use stand_in::{Additions, StandIn};
