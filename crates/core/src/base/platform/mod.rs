//! Everything in the Rust code that depends on Linux, glibc, ELF or x86-64. A port starts here, and in the
//! `platform` folder of the D runtime.

pub(crate) mod elf;
pub(crate) mod file_watch;
pub(crate) mod glibc;
pub(crate) mod linux;
pub(crate) mod threads;
pub(crate) mod x86_64;
