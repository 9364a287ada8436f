//! The four commands. A binary's `main` is one call of [`main`].

#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "unsupported.rs"
)]
mod commands;

pub use commands::*;
