//! Recognises the test runners whose choice of tests, and whose verdicts, we can reproduce.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::Case;
use super::code::{Code, Function};
use super::naming::position;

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
    let wrappers = unit_threaded_wrappers(code);
    if !wrappers.is_empty() {
        cases.retain_mut(|case| {
            wrappers.get(&case.entry.offset).map(|&wrapper| case.entry.offset = wrapper).is_some()
        });
        return Runner::UnitThreaded;
    }
    // silly takes the address of each test that it finds.
    let all: HashSet<u64> = cases.iter().map(|case| case.entry.offset).collect();
    let operands = code
        .functions()
        .filter(|function| function.name.starts_with("_D5silly"))
        .flat_map(Function::operands);
    let taken: HashSet<u64> = operands.filter(|address| all.contains(address)).collect();
    if taken.is_empty() {
        return Runner::Own;
    }
    cases.retain(|case| taken.contains(&case.entry.offset));
    Runner::Silly
}

/// Whether `main` does anything but call unittests and print that they passed.
pub fn main_does_work(code: &Code) -> bool {
    let is_work =
        |callee: Function| !callee.name.starts_with("_D3std5stdio") && position(callee.name).is_none();
    main(code).is_some_and(|main| code.calls(main).any(is_work))
}

/// unit-threaded wraps each test that it finds in a lambda, which also calls `@Setup` and `@Shutdown`.
/// There are none to use if `main`, or the hook that silences druntime's runner, does more than usual.
fn unit_threaded_wrappers(code: &Code) -> HashMap<u64, u64> {
    let is_theirs = |function: &Function| function.name.starts_with("_D13unit_threaded");
    let theirs = || code.functions().filter(is_theirs);
    let only_runs_tests = main(code).is_some_and(|main| code.calls(main).all(|callee| is_theirs(&callee)));
    let hook_runs_tests =
        theirs().any(|hook| hook.name.contains("16moduleUnitTester") && code.calls(hook).next().is_some());
    if !only_runs_tests || hook_runs_tests {
        return HashMap::new();
    }
    let wrapped = |wrapper: Function<'_>| {
        let test = code.calls(wrapper).filter(|callee| !callee.name.contains("getUDAFunction"));
        test.filter(|test| position(test.name).is_some())
            .map(move |test| (test.address, wrapper.address))
            .collect::<Vec<_>>()
    };
    theirs().filter(|function| function.name.contains("addMemberUnittests")).flat_map(wrapped).collect()
}

fn main<'a>(code: &Code<'a>) -> Option<Function<'a>> {
    ["_Dmain", "main"].into_iter().find_map(|name| code.functions().find(|function| function.name == name))
}
