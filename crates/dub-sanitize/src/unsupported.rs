//! All that the commands do on a system or a processor that they have not been ported to: they say so.

use std::env::consts::{ARCH, OS};
use std::process::ExitCode;

pub struct DubIsolate;
pub struct DubSancaps;
pub struct DubSanitize;
pub struct DubValgrind;

pub fn main<T>() -> ExitCode {
    const UNAVAILABLE: u8 = 69;
    eprintln!(
        "error: dub-sanitize and its checkers run only on Linux on x86-64 or arm64, and this is {OS} on {ARCH}"
    );
    eprintln!("help: run them in a Linux container; docs/containers.md shows how");
    ExitCode::from(UNAVAILABLE)
}
