//! What the Rust code knows about Linux, glibc, ELF and the processor. `docs/porting.md` lists what else a port needs.

pub(crate) mod command_line;
pub(crate) mod cpu;
pub(crate) mod elf;
pub(crate) mod file_watch;
pub(crate) mod glibc;
pub(crate) mod linux;
pub(crate) mod thread_locals;
pub(crate) mod threads;
