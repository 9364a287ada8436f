//! Turns what was observed into a verdict.

use std::sync::{Arc, Mutex};

use super::observation::{Ending, Observation};
use crate::base::error::Error;
use crate::base::exit::Exit;
use crate::base::sync::lock;
use crate::dlang::symbolize::Symbolizer;
use crate::model::checker::Checker;
use crate::model::finding::{Category, Finding, Stack};
use crate::model::outcome::{Status, TestResult};
use crate::model::test::{ExpectedFailure, Test};
use crate::stages::protocol::Thrown;
use crate::stages::suppress::Suppressor;

pub(crate) struct Judge {
    pub checker: Checker,
    pub symbolizer: Mutex<Symbolizer>,
    suppressor: Option<Arc<Suppressor>>,
    is_prebuilt: bool,
}

impl Judge {
    pub(crate) fn new(checker: Checker, symbolizer: Symbolizer) -> Self {
        Self { checker, symbolizer: Mutex::new(symbolizer), suppressor: None, is_prebuilt: false }
    }

    pub(crate) fn suppressing(self, suppressor: &Arc<Suppressor>) -> Self {
        Self { suppressor: Some(suppressor.clone()), ..self }
    }

    /// For a binary that has none of our runtime.
    pub(crate) fn of_prebuilt(self) -> Self {
        Self { is_prebuilt: true, ..self }
    }

    /// See [`Suppressor::acceptances`].
    pub(super) fn acceptances(&self) -> Option<usize> {
        self.suppressor.as_ref()?.acceptances()
    }

    /// Symbolizes `findings`, and leaves those that count.
    pub(crate) fn examine(&self, findings: &mut Vec<Finding>) {
        // A deadlock comes with its place, as its stacks had to be named to be put in order.
        let unplaced = findings.iter_mut().filter(|finding| finding.file.is_none());
        unplaced.for_each(|finding| lock(&self.symbolizer).finding(finding));
        if self.is_prebuilt {
            findings.retain(|finding| !(self.checker.definition().is_druntimes_noise)(finding));
        }
        if let Some(suppressor) = &self.suppressor {
            findings.retain_mut(|finding| !suppressor.hides(self.checker, finding));
        }
        for finding in findings {
            finding.stacks.iter_mut().for_each(name_starting_test);
            finding.raw = (self.checker.definition().symbolized)(&finding.raw, &mut |frame| {
                lock(&self.symbolizer).stack(&[frame])
            });
        }
    }

    /// `expected` is the failure that the test's own runner would take for a pass.
    pub(crate) fn verdict(
        &self,
        test: &Arc<Test>,
        mut seen: Observation,
        expected: Option<&ExpectedFailure>,
    ) -> TestResult {
        // A failed assert skips destructors, so what it leaks says nothing about the code.
        if expected.is_none() && seen.thrown.first().is_some_and(is_failed_check) {
            seen.findings.retain(|finding| finding.category != Category::Leak);
        }
        let mut threads = seen.whereabouts.grouped(|frames| lock(&self.symbolizer).stack(frames));
        let finds_deadlocks = self.checker.definition().categories.contains(&Category::Threading);
        if seen.ending == Ending::Deadlocked && finds_deadlocks {
            seen.findings.splice(0..0, seen.whereabouts.finding(std::mem::take(&mut threads)));
            // As after any finding that ends a test, what is left to say is whether it was accepted.
            (seen.ending, seen.frames) = (Ending::Halted, vec![]);
        }
        self.examine(&mut seen.findings);
        let (status, reason) = decide(&seen, expected);
        let mut result = TestResult::new(test.clone(), self.checker, status, reason);
        (result.duration, result.findings) = (seen.duration, seen.findings);
        result.threads = threads;
        if status.is_failure() {
            (result.stack, result.output) = (lock(&self.symbolizer).stack(&seen.frames), seen.output);
        }
        result
    }

    /// The error, if any, in a step outside the tests that should have come to an `expected` end.
    pub(crate) fn fault(&self, step: &str, seen: &Observation, expected: &[Ending]) -> Option<Error> {
        if let Some(error) = breakdown(self.checker, seen) {
            return Some(error);
        }
        let how = seen
            .ending_in_words()
            .filter(|_| !expected.contains(&seen.ending) && seen.ending != Ending::Interrupted)?;
        let frames = lock(&self.symbolizer).stack(&seen.frames);
        let place =
            crate::model::finding::user_frame(&frames).and_then(|frame| frame.file.as_ref().zip(frame.line));
        let place = place.map_or(String::new(), |(file, line)| format!(" at {}:{line}", file.display()));
        Some(
            Error::new(Exit::TestFailed, format!("outside any test, {step} {how}{place}"))
                .with_detail(&seen.output),
        )
    }
}

/// The checker's own failure, as an error: what ran was not checked.
pub(super) fn breakdown(checker: Checker, seen: &Observation) -> Option<Error> {
    let words = seen.breakdown.as_ref()?;
    let error = Error::unavailable(format!("the {checker} checker itself failed: {words}"));
    let definition = checker.definition();
    let help = (definition.workaround)(words).unwrap_or(definition.remedy);
    Some(error.with_detail(&seen.output).with_help(help))
}

/// A thread may outlive its test, and race with a later one.
fn name_starting_test(stack: &mut Stack) {
    let mut names = stack.frames.iter().rev().filter_map(|frame| frame.function.as_deref());
    if stack.label.ends_with(" started here")
        && let Some(test) = names.find(|name| name.contains(".unittest@"))
    {
        stack.label += &format!(", by the test {test}");
    }
}

fn is_failed_check(thrown: &Thrown) -> bool {
    thrown.type_name.starts_with("core.exception.") && thrown.type_name.ends_with("Error")
}

fn decide(seen: &Observation, expected: Option<&ExpectedFailure>) -> (Status, Option<String>) {
    let found = seen.findings.first().map(Finding::headline);
    if let Some(words) = &seen.breakdown {
        // The run has an error for that, and the test is not to blame.
        let stopped = (Status::NotRun, Some(format!("the checker failed: {words}")));
        return found.map_or(stopped, |headline| (Status::Failed, Some(headline)));
    }
    let failure = match seen.ending {
        Ending::Returned => unmet_expectation(&seen.thrown, expected),
        // Without druntime, a failed assert cannot unwind.
        Ending::Exited(_) if !seen.thrown.is_empty() => unmet_expectation(&seen.thrown, None),
        Ending::Halted if found.is_none() => {
            return (Status::Skipped, Some("cut short by a suppressed finding".into()));
        }
        Ending::Interrupted if found.is_none() => return (Status::NotRun, seen.ending_in_words()),
        Ending::Halted | Ending::Interrupted => None,
        Ending::Deadlocked => seen.ending_in_words(),
        Ending::TimedOut(_) => return (Status::TimedOut, seen.ending_in_words()),
        Ending::Exited(_) | Ending::Signalled(_) | Ending::Vanished => {
            return (Status::Crashed, seen.ending_in_words());
        }
    };
    failure.or(found).map_or((Status::Passed, None), |reason| (Status::Failed, Some(reason)))
}

fn unmet_expectation(chain: &[Thrown], expected: Option<&ExpectedFailure>) -> Option<String> {
    let describe =
        |link: &Thrown| format!("{}@{}({}): {}", link.type_name, link.file, link.line, link.message);
    let threw = || chain.iter().map(describe).collect::<Vec<_>>().join("\n");
    match (chain.first(), expected) {
        (None, None) | (Some(_), Some(ExpectedFailure::Any)) => None,
        (None, Some(_)) => Some("passed, but is marked as one that should fail".into()),
        (Some(_), None) => Some(threw()),
        (Some(thrown), Some(ExpectedFailure::With(name))) => {
            // unit-threaded turns a failed assert into an exception of its own before it compares the types.
            let seen_as = match thrown.type_name.as_str() {
                "core.exception.AssertError" => "unit_threaded.exception.UnitTestException",
                other => other,
            };
            (seen_as != name).then(|| format!("should fail with {name}, but threw {}", threw()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(ending: Ending, threw: bool, found: bool, expected: Option<ExpectedFailure>) -> Status {
        let thrown =
            Thrown { type_name: "shop.Empty".into(), file: "a.d".into(), line: 1, message: String::new() };
        let finding = Finding::new(Category::Memory, "kind", "message");
        let (thrown, findings) =
            (Vec::from_iter(threw.then_some(thrown)), Vec::from_iter(found.then_some(finding)));
        decide(&Observation { ending, thrown, findings, ..Observation::default() }, expected.as_ref()).0
    }

    #[test]
    fn only_a_clean_return_is_a_pass() {
        assert_eq!(status(Ending::Returned, false, false, None), Status::Passed);
        assert_eq!(status(Ending::Returned, false, true, None), Status::Failed);
        assert_eq!(status(Ending::Exited(0), false, false, None), Status::Crashed);
        assert_eq!(status(Ending::Halted, false, false, None), Status::Skipped);
        assert_eq!(status(Ending::Interrupted, false, true, None), Status::Failed);
    }

    #[test]
    fn an_expected_failure_excuses_a_throw_of_its_type_and_nothing_else() {
        let with = |name: &str| Some(ExpectedFailure::With(name.into()));
        assert_eq!(status(Ending::Returned, true, false, with("shop.Empty")), Status::Passed);
        assert_eq!(status(Ending::Returned, true, false, with("other.Empty")), Status::Failed);
        assert_eq!(status(Ending::Returned, false, false, Some(ExpectedFailure::Any)), Status::Failed);
        assert_eq!(status(Ending::Returned, true, true, Some(ExpectedFailure::Any)), Status::Failed);
    }
}
