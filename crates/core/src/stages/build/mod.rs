//! Has dub build a suite in the user's own tree, with one of our binaries wrapping the compiler.

mod arguments;
mod bitcode;
pub(crate) mod c_twins;
mod codegen_units;
pub(crate) mod compiler_wrapper;
mod depfile;
mod direct;
mod dub_run;
mod flags;
mod instance_hosts;
mod manifest;
mod phobos;
mod runtime;
mod shared_outputs;
mod step;

pub(crate) use compiler_wrapper::{Additions, CompilerWrapper};
pub(crate) use direct::build_module;
pub(crate) use dub_run::{Built, build};
pub(crate) use flags::Purpose;
pub(crate) use manifest::{BuildInputs, is_module};
pub(crate) use phobos::Progress;
pub(crate) use runtime::Runtime;

/// The name of the main file that `dub test` generates. Older dubs put a prefix before it.
pub(crate) const GENERATED_MAIN: &str = "dub_test_root.d";
