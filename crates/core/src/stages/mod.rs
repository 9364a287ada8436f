//! The steps of a run. `build` makes a test binary, `discover` finds its tests, `changed` and `select` choose among
//! them, `run` runs them, `suppress` drops accepted findings and `verdict` picks the exit code. `protocol` is how
//! we talk to the runtime inside the binary.

pub(crate) mod build;
pub(crate) mod changed;
pub(crate) mod discover;
pub(crate) mod protocol;
pub(crate) mod run;
pub(crate) mod select;
pub(crate) mod suppress;
mod verdict;
