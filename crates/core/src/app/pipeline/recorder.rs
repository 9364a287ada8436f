//! Collects a run's outcome, and shows each part of it as it comes.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use crate::app::options::{Action, Options};
use crate::base::error::Error;
use crate::base::exit::Exit;
use crate::base::sync::lock;
use crate::base::text::{printable, printable_log};
use crate::model::checker::Checker;
use crate::model::finding::{Finding, merge_duplicates};
use crate::model::outcome::{CheckerResult, CheckerStatus, Outcome, Status, StrayFinding, TestResult};
use crate::model::test::Test;
use crate::report::build_log::without_foreign_deprecations;
use crate::report::finding::{draw, title};
use crate::report::human;
use crate::report::terminal::{Format, Terminal, Verbosity};
use crate::stages::run::{Observer, Streams};

pub(super) struct Recorder<'a> {
    pub terminal: &'a Terminal,
    options: &'a Options,
    outcome: Mutex<Outcome>,
    /// Remarks and listed tests, which several suites or checkers may bring up.
    said: Mutex<HashSet<String>>,
    /// The findings that were drawn as they happened.
    drawn: Mutex<Vec<StrayFinding>>,
    has_failure: AtomicBool,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(options: &'a Options, terminal: &'a Terminal) -> Self {
        Self {
            terminal,
            options,
            outcome: Mutex::default(),
            said: Mutex::default(),
            drawn: Mutex::default(),
            has_failure: false.into(),
        }
    }

    pub(super) fn outcome(&self) -> MutexGuard<'_, Outcome> {
        lock(&self.outcome)
    }

    /// Opens the part of the run that `checker` does with `toolchain`.
    pub(super) fn begin(&self, checker: Checker, toolchain: &str) {
        self.add_checker(checker.name(), CheckerStatus::Ran, None);
        let header = match checker.definition().checks_anything() {
            false => format!("isolating tests: {toolchain}, no checker"),
            true => format!("{checker}: {toolchain}, usually {} slower", checker.definition().slowdown),
        };
        if self.terminal.verbosity > Verbosity::Quiet && self.options.action() == Action::Run {
            let header =
                format!("{}\n", self.terminal.side_style.paint().bold().apply_to(printable(&header)));
            self.terminal.aside(&header);
        }
    }

    /// This compiler or system can never run `checker`.
    pub(super) fn skip(&self, checker: Checker, reason: String) {
        self.terminal.remark(&format!("skipped {checker}"), &reason);
        self.add_checker(checker.name(), CheckerStatus::Skipped, Some(reason));
        if self.options.require {
            self.error(Error::unavailable(format!(
                "{checker} was skipped, and --require does not allow that"
            )));
        }
    }

    pub(super) fn unavailable(&self, name: &str, error: Error) {
        self.add_checker(name, CheckerStatus::Unavailable, Some(error.message.clone()));
        self.error(error);
    }

    /// Something that the current checker cannot see.
    pub(super) fn unchecked(&self, what: &str) {
        if let Some(checker) =
            self.outcome().checkers.last_mut().filter(|last| !last.unchecked.iter().any(|w| w == what))
        {
            checker.unchecked.push(what.to_owned());
            self.terminal.remark("unchecked", what);
        }
    }

    /// What dub, the compiler or the recipe's commands printed on their way to success.
    pub(super) fn log(&self, text: &str) {
        let text = match self.terminal.verbosity {
            Verbosity::Quiet => return,
            Verbosity::Normal => without_foreign_deprecations(text, &self.outcome().root),
            Verbosity::Verbose => text.to_owned(),
        };
        if self.is_new(&text) {
            self.terminal.aside(&printable_log(&text));
        }
    }

    /// Whether all of `finding` was drawn while the program ran.
    pub(super) fn has_drawn(&self, checker: Checker, finding: &Finding) -> bool {
        lock(&self.drawn).iter().any(|drawn| {
            drawn.checker == checker
                && drawn.finding.identity() == finding.identity()
                && drawn.finding.stacks.len() >= finding.stacks.len()
        })
    }

    /// Whether the program of `--run` was stopped, which is meant for the whole command.
    pub(super) fn was_stopped(&self) -> bool {
        let codes = [libc::SIGINT, libc::SIGTERM].map(|signal| Some(Exit::Program(128 + signal as u8)));
        codes.contains(&self.outcome().program_exit)
    }

    /// Clears the terminal for a program that is to have it.
    pub(super) fn hand_over_terminal(&self) -> Streams {
        self.terminal.end();
        if self.terminal.format == Format::Json { Streams::TerminalButStdout } else { Streams::Terminal }
    }

    fn add_checker(&self, name: &str, status: CheckerStatus, reason: Option<String>) {
        self.outcome().checkers.push(CheckerResult { name: name.into(), status, reason, unchecked: vec![] });
    }

    fn is_new(&self, text: &str) -> bool {
        lock(&self.said).insert(text.to_owned())
    }

    fn show(&self, result: &TestResult) {
        let terminal = self.terminal;
        if self.options.run {
            return;
        }
        if self.options.action() == Action::List {
            let line = format!("{}\n", printable(&title(&result.test)));
            return if self.is_new(&line) {
                terminal.say(&line)
            };
        }
        terminal.step();
        let least = match result.status {
            // Its line shows whose output that was.
            Status::Passed if self.options.no_capture => Verbosity::Normal,
            Status::Passed | Status::NotRun => Verbosity::Verbose,
            Status::Skipped => Verbosity::Normal,
            _ => Verbosity::Quiet,
        };
        if terminal.verbosity >= least {
            terminal.say(&human::result_line(result, terminal.style));
        }
    }
}

impl Observer for Recorder<'_> {
    fn judged(&self, mut result: TestResult) {
        merge_duplicates(&mut result.findings);
        self.has_failure.fetch_or(result.status.is_failure(), Relaxed);
        self.show(&result);
        self.outcome().tests.push(result);
    }

    fn revised(&self, mut result: TestResult) {
        merge_duplicates(&mut result.findings);
        if let Some(first) =
            self.outcome().tests.iter_mut().rfind(|first| Arc::ptr_eq(&first.test, &result.test))
        {
            *first = result;
        }
    }

    fn sighted(&self, checker: Checker, finding: Finding) {
        if !self.has_drawn(checker, &finding) {
            let root = self.outcome().root.clone();
            self.terminal.aside(&format!("\n{}\n", draw(&finding, &[], &root, self.terminal.side_style)));
            lock(&self.drawn).push(StrayFinding { checker, finding });
        }
    }

    fn stray(&self, checker: Checker, finding: Finding) {
        self.has_failure.store(true, Relaxed);
        let strays = &mut self.outcome().findings;
        // A binary that is started again runs its constructors again.
        let identity = finding.identity();
        if !strays
            .iter()
            .rev()
            .take(64)
            .any(|known| known.checker == checker && known.finding.identity() == identity)
        {
            strays.push(StrayFinding { checker, finding });
        }
    }

    fn error(&self, error: Error) {
        self.has_failure.store(true, Relaxed);
        let errors = &mut self.outcome().errors;
        if !errors.contains(&error) {
            self.terminal.error(&error);
            errors.push(error);
        }
    }

    fn slow(&self, test: &Test, elapsed: Duration) {
        let elapsed = humantime::format_duration(elapsed);
        self.terminal
            .remark("slow", &format!("{} is still running after {elapsed}", printable(&title(test))));
    }

    fn printed(&self, bytes: &[u8]) {
        self.terminal.relay(&printable_log(&String::from_utf8_lossy(bytes)));
    }

    fn note(&self, text: &str) {
        if self.is_new(text) {
            self.terminal.remark("note", text);
        }
    }

    fn has_seen_enough(&self) -> bool {
        self.options.fail_fast && self.has_failure.load(Relaxed) || self.terminal.failure().is_some()
    }
}
