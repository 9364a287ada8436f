//! Builds a clean test and defective ones, and runs them as a user's would be run.

use std::sync::Mutex;
use std::time::Duration;

use crate::base::error::{Error, Result};
use crate::base::exit::Exit;
use crate::base::sync::lock;
use crate::checker::{Planted, Setup};
use crate::dlang::symbolize::Symbolizer;
use crate::model::checker::Checker;
use crate::model::finding::Finding;
use crate::model::outcome::{Status, TestResult};
use crate::stages::build::{Runtime, build_module};
use crate::stages::discover::{Binary, discover};
use crate::stages::run::{Job, Judge, Neighbours, Observer, Run, Scheduling, Streams};

const PRELUDE: &str = "module planted;
import core.memory : GC;
import core.stdc.stdlib : free, malloc;
import core.thread : Fiber, Thread;
import core.time : msecs;
__gshared int sink;
void main() {}
";

const CORRECT: &str = "auto p = cast(int*) malloc(4); *p = 1; sink = *p; free(p);";

/// Without our runtime, the race detectors take the collector's work for a race.
const CORRECT_WITH_HOOKS: &str = "
    auto busy = new Thread({ foreach (n; 0 .. 8) { (new int[9])[0] = n; Thread.sleep(1.msecs); } }).start();
    foreach (_; 0 .. 3) { GC.collect(); Thread.sleep(2.msecs); }
    busy.join();";

/// Returns what the toolchain leaves unchecked.
pub(crate) fn self_test(setup: &Setup, runtime: &Runtime) -> Result<Vec<String>> {
    let has_hooks = runtime.instrumentation.has_hooks;
    let defects: Vec<_> =
        setup.definition().planted.iter().filter(|it| has_hooks || !it.needs_hooks).collect();
    if defects.is_empty() {
        return Ok(vec![]);
    }
    let correct = [CORRECT, if has_hooks { CORRECT_WITH_HOOKS } else { "" }].concat();
    plant(setup, runtime, &correct, &defects).map_err(|error| match error.exit {
        Exit::Signal(_) => error,
        _ => Error {
            exit: Exit::Unavailable,
            message: format!("{} does not work with {}: {}", setup.checker, runtime.compiler, error.message),
            help: error.help.or(Some(setup.definition().remedy.into())),
            ..error
        },
    })
}

fn plant(setup: &Setup, runtime: &Runtime, correct: &str, defects: &[&Planted]) -> Result<Vec<String>> {
    let bodies = [correct].into_iter().chain(defects.iter().map(|defect| defect.test));
    let tests: Vec<_> = bodies.map(|body| format!("unittest {{ {body} }}\n")).collect();
    let program = build_module(setup.host, runtime, "planted", &format!("{PRELUDE}{}", tests.concat()))?;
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
        &Neighbours::new(&found.cases, &root),
        found.runner,
    )?;
    drop(run);

    lock(&heard.errors).drain(..).next().map_or(Ok(()), Err)?;
    let describe =
        |result: &TestResult| format!("{}\n{}", result.reason.as_deref().unwrap_or_default(), result.output);
    let results = lock(&heard.results);
    let Some((clean, defective)) = results.split_first().filter(|(_, rest)| rest.len() == defects.len())
    else {
        return Err(Error::unavailable("the tests in its binaries cannot be told apart"));
    };
    if clean.status != Status::Passed {
        return Err(Error::unavailable("a correct test fails").with_detail(describe(clean)));
    }
    for (result, defect) in defective.iter().zip(defects) {
        if !result.findings.iter().any(|finding| finding.category == defect.category) {
            return Err(Error::unavailable("a planted defect went unreported").with_detail(describe(result)));
        }
    }
    Ok([&runtime.instrumentation.unchecked[..], &startup.unchecked].concat())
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
