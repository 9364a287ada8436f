//! Builds a clean test and defective ones, and runs them as a user's would be run.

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
pub fn self_test(setup: &Setup, runtime: &Runtime) -> Result<Vec<String>> {
    let Some(planted) = setup.checker.tool().policy().planted else { return Ok(vec![]) };
    let has_hooks = !runtime.instrumentation.runtime.is_empty();
    let defects: Vec<_> =
        [planted].into_iter().chain(for_our_runtime(setup.checker).filter(|_| has_hooks)).collect();
    let correct = [CORRECT, if has_hooks { CORRECT_WITH_HOOKS } else { "" }].concat();
    plant(setup, runtime, &correct, &defects).map_err(|error| match error.exit {
        Exit::Signal(_) => error,
        _ => Error {
            exit: Exit::Unavailable,
            message: format!("{} does not work with {}: {}", setup.checker, runtime.compiler, error.message),
            help: error.help.or(Some(setup.engine().remedy().into())),
            ..error
        },
    })
}

/// A defect that the tool alone would miss, so that a runtime which links but does nothing is noticed.
fn for_our_runtime(checker: Checker) -> Option<(&'static str, Category)> {
    const IN_GC_MEMORY: &str = "auto p = cast(int*) GC.malloc(40); *p = 1; GC.free(p); sink = *p;";
    // The collector's own list of ranges refers to each of these blocks.
    const BEHIND_A_RANGE: &str = "new Fiber({ foreach (_; 0 .. 20) GC.addRange(malloc(40), 40); }).call();";
    // Each collection stops the other thread with a signal and a semaphore, which seem to order the accesses.
    const ACROSS_COLLECTIONS: &str = "
        __gshared int stock;
        auto other = new Thread({ stock++; Thread.sleep(200.msecs); }).start();
        Thread.sleep(40.msecs);
        foreach (_; 0 .. 5) { GC.collect(); stock++; Thread.sleep(3.msecs); }
        other.join();";
    match checker {
        Checker::Address | Checker::Memcheck => Some((IN_GC_MEMORY, Category::Memory)),
        Checker::Leak => Some((BEHIND_A_RANGE, Category::Leak)),
        Checker::Thread => Some((ACROSS_COLLECTIONS, Category::Race)),
        // For these our runtime only takes false reports away, which the correct test proves.
        Checker::Helgrind | Checker::Drd | Checker::None => None,
    }
}

fn plant(
    setup: &Setup,
    runtime: &Runtime,
    correct: &str,
    defects: &[(&str, Category)],
) -> Result<Vec<String>> {
    let bodies = [correct].into_iter().chain(defects.iter().map(|&(defect, _)| defect));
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
    for (result, (_, category)) in defective.iter().zip(defects) {
        if !result.findings.iter().any(|finding| finding.category == *category) {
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
