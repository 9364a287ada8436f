//! The processor that we run on, which is also the one that the tests are built for. Each of the two modules gives
//! the same names.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod native;

pub(crate) use native::{D_VERSION, NAME, Prologue, VALGRIND_NARROWS_REAL};

/// Machine code, with the address of its first byte.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Instructions<'a> {
    pub address: u64,
    pub bytes: &'a [u8],
}
