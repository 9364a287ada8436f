//! The parts of Phobos that a checker needs to have built again.

use super::{CheckedPhobos, Setup, Subject, Unit, words};
use crate::base::error::Result;
use crate::dlang::toolchain::Compiler;

/// The parts that guard their own data with atomics and locks. Were TSan to see those, any two threads that print,
/// log or send a message would be ordered, and their races missed. The runtime's hooks stand in for them.
pub(super) const SYNCHRONIZING: &[&str] = &["concurrency.d", "stdio.d", "logger", "experimental/logger"];

/// Phobos built with `flags`, but for `unchecked_parts`. A `-betterC` program does not link it.
pub(super) fn checked(
    setup: &Setup,
    flags: &[String],
    unchecked_parts: &'static [&'static str],
) -> Option<CheckedPhobos> {
    (setup.subject != Subject::BetterC).then(|| CheckedPhobos { flags: flags.to_vec(), unchecked_parts })
}

/// `std.parallelism` orders tasks with atomics, which the toolchain's own build has inlined out of any race
/// detector's sight. Built without optimisation, it makes calls that the runtime can hook.
pub(super) fn for_race_detectors(setup: &Setup, compiler: &Compiler) -> Result<Vec<Unit>> {
    if setup.subject == Subject::BetterC {
        return Ok(vec![]);
    }
    // A warning in the toolchain's code is no reason to go without it.
    let flags = words(compiler.choose(&["-O0", "-g", "-wi"][..], &["-O0", "-g", "-w"], &["-g", "-wi"]));
    let parallelism = compiler.source_of(setup.host, "std.parallelism")?;
    Ok(parallelism.map(|source| Unit { sources: vec![source], flags }).into_iter().collect())
}
