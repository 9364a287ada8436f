//! End-to-end tests: the built commands, with the real dub, compilers and Valgrind.
//! `cargo xtask test` installs what they need.

mod harness;

mod changed;
mod ci;
mod configuration;
mod init;
mod main_job;
mod names;
mod races;
mod shapes;
