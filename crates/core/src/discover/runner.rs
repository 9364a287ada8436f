//! Recognises the test runners whose choice of tests, and whose verdicts, we can reproduce.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::Case;
use super::code::{Code, Function};
use super::naming::position;

/// How each runner's symbols start.
const SILLY: &str = "_D5silly";
const UNIT_THREADED: &str = "_D13unit_threaded";

/// What would run the tests under `dub test`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Runner {
    Druntime,
    Silly,
    UnitThreaded,
    /// The package's own, which only it can run.
    Own,
}

impl Runner {
    pub fn is_parallel(self) -> bool {
        matches!(self, Self::Silly | Self::UnitThreaded)
    }
}

/// For a binary that replaces druntime's runner. Leaves in `cases` those that the replacement would run.
pub fn recognise(code: &Code, cases: &mut Vec<Case>) -> Runner {
    if cases.iter().any(|case| case.test.line.is_none()) {
        return Runner::Own;
    }
    if functions_of(code, SILLY).next().is_some() {
        let found = referred_to(code, SILLY, cases);
        cases.retain(|case| found.contains(&case.entry.offset));
        return Runner::Silly;
    }
    if !is_plain_unit_threaded(code) {
        return Runner::Own;
    }
    let wrappers = unit_threaded_wrappers(code);
    // Its light variant has no wrappers. A runner that knows of no test must not run whole: it would pass.
    if wrappers.is_empty() && !referred_to(code, UNIT_THREADED, cases).is_empty() {
        return Runner::Own;
    }
    cases.retain_mut(|case| {
        wrappers.get(&case.entry.offset).map(|&wrapper| case.entry.offset = wrapper).is_some()
    });
    Runner::UnitThreaded
}

/// The tests that a runner has found: those that its functions call, or take the address of.
fn referred_to(code: &Code, runner: &str, cases: &[Case]) -> HashSet<u64> {
    let all: HashSet<u64> = cases.iter().map(|case| case.entry.offset).collect();
    functions_of(code, runner).flat_map(Function::operands).filter(|address| all.contains(address)).collect()
}

fn functions_of<'a>(code: &Code<'a>, runner: &str) -> impl Iterator<Item = Function<'a>> {
    code.functions().filter(move |function| function.name.starts_with(runner))
}

/// Whether `main` does anything but call unittests and print that they passed.
pub fn main_does_work(code: &Code) -> bool {
    let is_work =
        |callee: Function| !callee.name.starts_with("_D3std5stdio") && position(callee.name).is_none();
    main(code).is_some_and(|main| code.calls(main).any(is_work))
}

/// Whether `main` only starts unit-threaded, and the hook that silences druntime's runner does only that.
fn is_plain_unit_threaded(code: &Code) -> bool {
    let callees: Vec<_> = main(code).into_iter().flat_map(|main| code.calls(main)).collect();
    let runs_tests =
        |hook: Function| hook.name.contains("16moduleUnitTester") && code.calls(hook).next().is_some();
    !callees.is_empty()
        && callees.iter().all(|callee| callee.name.starts_with(UNIT_THREADED))
        && !functions_of(code, UNIT_THREADED).any(runs_tests)
}

/// unit-threaded wraps each test that it finds in a lambda, which also calls `@Setup` and `@Shutdown`.
fn unit_threaded_wrappers(code: &Code) -> HashMap<u64, u64> {
    let wrapped = |wrapper: Function<'_>| {
        let test = code.calls(wrapper).filter(|callee| !callee.name.contains("getUDAFunction"));
        test.filter(|test| position(test.name).is_some())
            .map(move |test| (test.address, wrapper.address))
            .collect::<Vec<_>>()
    };
    functions_of(code, UNIT_THREADED)
        .filter(|function| function.name.contains("addMemberUnittests"))
        .flat_map(wrapped)
        .collect()
}

fn main<'a>(code: &Code<'a>) -> Option<Function<'a>> {
    ["_Dmain", "main"].into_iter().find_map(|name| code.functions().find(|function| function.name == name))
}
