//! Builds a clean test and a defective one, and runs them as a user's would be run.

use std::sync::Mutex;
use std::time::Duration;

use crate::build::{Runtime, build_module};
use crate::checker::{Checker, Setup};
use crate::discover::{Binary, discover};
use crate::error::{Error, Result};
use crate::exit::Exit;
use crate::finding::{Category, Finding};
use crate::outcome::{Status, TestResult};
use crate::run::{Job, Judge, Observer, Run, Scheduling, Streams};
use crate::symbolize::Symbolizer;
use crate::sync::lock;

const PRELUDE: &str = "module planted;
import core.stdc.stdlib : free, malloc;
import core.thread : Thread;
import core.time : msecs;
__gshared int sink;
void main() {}
unittest { auto p = cast(int*) malloc(4); *p = 1; sink = *p; free(p); }
";

/// Returns what the toolchain leaves unchecked.
pub fn self_test(setup: &Setup, runtime: &Runtime) -> Result<Vec<String>> {
    let Some(planted) = setup.checker.tool().policy().planted else { return Ok(vec![]) };
    plant(setup, runtime, planted).map_err(|error| match error.exit {
        Exit::Signal(_) => error,
        _ => Error {
            exit: Exit::Unavailable,
            message: format!("{} does not work with {}: {}", setup.checker, runtime.compiler, error.message),
            help: error.help.or(Some(setup.engine().remedy().into())),
            ..error
        },
    })
}

fn plant(setup: &Setup, runtime: &Runtime, (defect, category): (&str, Category)) -> Result<Vec<String>> {
    let program =
        build_module(setup.host, runtime, "planted", &format!("{PRELUDE}unittest {{ {defect} }}\n"))?;
    let (path, root) = (program.program.clone(), program.program.with_file_name(""));
    let judge = Judge::new(setup.checker, Symbolizer::new(&root));
    let scheduling = Scheduling { timeout: Some(Duration::from_secs(120)), ..Scheduling::default() };
    let heard = Heard::default();
    let run = Run::new(*setup, program, Streams::Captured, &scheduling, &judge, &heard)?;
    let startup = run.start()?;
    let binary = Binary {
        path: &path,
        root: &root,
        package: "planted",
        modules: Some(&startup.modules),
        replaces_runner: false,
        main_may_test: false,
        proof: runtime.instrumentation.proof,
    };
    let found = discover(&setup.host.cache, &binary, &mut lock(&judge.symbolizer))?;
    run.each(
        &found.cases.iter().zip(0..).map(|(case, position)| Job { case, position }).collect::<Vec<_>>(),
        found.runner,
    )?;
    drop(run);

    lock(&heard.errors).drain(..).next().map_or(Ok(()), Err)?;
    let describe =
        |result: &TestResult| format!("{}\n{}", result.reason.as_deref().unwrap_or_default(), result.output);
    match &lock(&heard.results)[..] {
        [clean, _] if clean.status != Status::Passed => {
            Err(Error::unavailable("a correct test fails").with_detail(describe(clean)))
        }
        [_, bad] if bad.findings.iter().any(|finding| finding.category == category) => {
            Ok([&runtime.instrumentation.unchecked[..], &startup.unchecked].concat())
        }
        [_, bad] => Err(Error::unavailable("a planted defect went unreported").with_detail(describe(bad))),
        _ => Err(Error::unavailable("the tests in its binaries cannot be told apart")),
    }
}

#[derive(Default)]
struct Heard {
    results: Mutex<Vec<TestResult>>,
    errors: Mutex<Vec<Error>>,
}

impl Observer for Heard {
    fn judged(&self, result: TestResult) {
        lock(&self.results).push(result);
    }

    /// Only the tests are on trial: a false report from start-up shows in the user's own run.
    fn stray(&self, _: Checker, _: Finding) {}

    fn error(&self, error: Error) {
        lock(&self.errors).push(error);
    }
}
