//! The D language and its tools, with no knowledge of checkers.

pub(crate) mod binary;
pub(crate) mod demangle;
pub(crate) mod package;
pub(crate) mod recipe;
pub(crate) mod source;
pub(crate) mod symbolize;
pub(crate) mod toolchain;
