//! End-to-end tests: the built commands, with the real dub, compilers and Valgrind.
//! `cargo xtask test` installs what they need.

mod harness;

mod main_job;
mod races;
