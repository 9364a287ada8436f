//! Recognises the test runners whose choice of tests, and whose verdicts, we can reproduce.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::naming::position;
use super::{Case, Discovery};
use crate::dlang::binary::{Code, Function};
use crate::model::test::ExpectedFailure;
use crate::stages::protocol::Wrapper;

/// How each runner's symbols start.
const SILLY: &str = "_D5silly";
const UNIT_THREADED: &str = "_D13unit_threaded";

/// What would run the tests under `dub test`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Runner {
    Druntime,
    Silly,
    UnitThreaded,
    /// The package's own, which only it can run.
    Own,
}

impl Runner {
    pub(crate) fn is_parallel(self) -> bool {
        matches!(self, Self::Silly | Self::UnitThreaded)
    }
}

/// For a binary that replaces druntime's runner. Leaves in `cases` those that silly would run, if that is the one.
/// unit-threaded makes itself known when it is called.
pub(super) fn recognise(code: &Code, cases: &mut Vec<Case>) -> Runner {
    if cases.iter().any(|case| case.test.line.is_none()) {
        return Runner::Own;
    }
    if functions_of(code, SILLY).next().is_some() {
        let found = referred_to(code, SILLY, cases);
        cases.retain(|case| found.contains(&case.entry.offset));
        return Runner::Silly;
    }
    Runner::Own
}

impl Discovery {
    /// Narrows the tests to those that unit-threaded has found, and gives them its attributes. `wrapped_tests` is
    /// the survey's. The suite stays one to run whole if unit-threaded has a test that is no unittest.
    pub(crate) fn adopt_unit_threaded(&mut self, wrappers: &[Wrapper], wrapped_tests: &HashMap<u64, u64>) {
        let by_test = wrappers.iter().map(|wrapper| Some((*wrapped_tests.get(&wrapper.offset)?, wrapper)));
        let Some(by_test) = by_test.collect::<Option<HashMap<_, _>>>() else { return };
        if self.cases.iter().filter(|case| by_test.contains_key(&case.entry.offset)).count() != by_test.len()
        {
            return;
        }
        self.runner = Runner::UnitThreaded;
        self.cases.retain(|case| by_test.contains_key(&case.entry.offset));
        for case in &mut self.cases {
            let (wrapper, marks) = (by_test[&case.entry.offset], &mut Arc::make_mut(&mut case.test).marks);
            case.entry.offset = wrapper.offset;
            marks.hidden = wrapper.hidden;
            marks.serial |= wrapper.serial;
            marks.flaky_tries = Some(wrapper.tries).filter(|&tries| tries > 0);
            marks.should_fail = wrapper.should_fail.then(|| match wrapper.expected_exception.as_str() {
                "" => ExpectedFailure::Any,
                name => ExpectedFailure::With(name.to_owned()),
            });
        }
    }
}

/// The tests that a runner has found: those that its functions call, or take the address of.
fn referred_to(code: &Code, runner: &str, cases: &[Case]) -> HashSet<u64> {
    let all: HashSet<u64> = cases.iter().map(|case| case.entry.offset).collect();
    let slots = code.global_offsets();
    functions_of(code, runner)
        .flat_map(|function| function.instructions().operands())
        .map(|address| slots.get(&address).copied().unwrap_or(address))
        .filter(|address| all.contains(address))
        .collect()
}

fn functions_of<'a>(code: &Code<'a>, runner: &str) -> impl Iterator<Item = Function<'a>> {
    code.functions().filter(move |function| function.name.starts_with(runner))
}

/// Whether `main` does anything but call unittests and print that they passed.
pub(super) fn main_does_work(code: &Code) -> bool {
    let is_work =
        |callee: Function| !callee.name.starts_with("_D3std5stdio") && position(callee.name).is_none();
    main(code).is_some_and(|main| code.calls(main).any(is_work))
}

/// The function to which unit-threaded's templates hand the arguments and the tests, unless its hook, which should
/// only silence druntime's runner, runs tests as well.
pub(super) fn unit_threaded_entry(code: &Code) -> Option<u64> {
    let runs_tests =
        |hook: Function| hook.name.contains("16moduleUnitTester") && code.calls(hook).next().is_some();
    // The overload that takes `string[]` first, and not a template or a function nested in it.
    let is_entry = |function: &Function| {
        let signature = function.name.split_once("8runTestsF").filter(|(owner, _)| !owner.contains("__T"));
        signature.is_some_and(|(_, rest)| {
            rest.trim_start_matches("Nb").starts_with("AAya") && rest.ends_with("Zi")
        })
    };
    let entry = functions_of(code, UNIT_THREADED).filter(is_entry).min_by_key(|function| function.name.len());
    entry.filter(|_| !functions_of(code, UNIT_THREADED).any(runs_tests)).map(|function| function.address)
}

/// unit-threaded wraps each test that it finds in a lambda, which also calls `@Setup` and `@Shutdown`.
pub(super) fn unit_threaded_wrappers(code: &Code) -> HashMap<u64, u64> {
    let wrapped = |wrapper: Function| {
        let mut callees = code.calls(wrapper).filter(|callee| !callee.name.contains("getUDAFunction"));
        Some((wrapper.address, callees.find(|callee| position(callee.name).is_some())?.address))
    };
    let wrappers =
        functions_of(code, UNIT_THREADED).filter(|function| function.name.contains("addMemberUnittests"));
    wrappers.filter_map(wrapped).collect()
}

fn main<'a>(code: &Code<'a>) -> Option<Function<'a>> {
    ["_Dmain", "main"].into_iter().find_map(|name| code.functions().find(|function| function.name == name))
}
