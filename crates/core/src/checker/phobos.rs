//! The parts of Phobos that a checker needs to have built again.

use super::{Setup, Subject, Unit, words};
use crate::base::error::Result;
use crate::dlang::toolchain::Compiler;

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
