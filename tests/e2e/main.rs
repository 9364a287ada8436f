//! End-to-end tests: the built commands, with the real dub, compilers and Valgrind.
//! `cargo xtask test` installs what they need.

mod harness;

mod bad_input;
mod between_tests;
mod caching;
mod changed;
mod ci;
mod configuration;
mod faults;
mod freshness;
mod heap;
mod init;
mod leftovers;
mod libraries;
mod main_files;
mod main_job;
mod names;
mod other_runners;
mod programs;
mod races;
mod runner;
mod runtime_units;
mod servers;
mod shapes;
mod valgrind;
mod verdicts;
