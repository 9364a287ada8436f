//! What the Rust code knows about Linux, glibc, ELF and x86-64. `docs/architecture.md` lists what else a port needs.

pub(crate) mod command_line;
pub(crate) mod elf;
pub(crate) mod file_watch;
pub(crate) mod glibc;
pub(crate) mod linux;
pub(crate) mod threads;
pub(crate) mod x86_64;
