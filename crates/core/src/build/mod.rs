//! Has dub build a suite in the user's own tree, with one of our binaries standing in as the compiler.

mod arguments;
mod direct;
mod dub_run;
mod flags;
mod pieces;
mod runtime;
pub mod stand_in;

pub use direct::build_module;
pub use dub_run::{Built, build};
pub use flags::Purpose;
pub use runtime::Runtime;
pub use stand_in::{Additions, StandIn};
