//! Decides which of the discovered tests run.

mod filter;
mod history;
mod partition;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

pub use filter::Filter;
pub use history::History;
pub use partition::Partition;

use crate::changed::Unreached;
use crate::checker::Checker;
use crate::discover::{Case, Runner};
use crate::test::{Test, TestId};
use partition::Dealer;

/// The user's choices about what to run.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub filters: Vec<Filter>,
    pub skips: Vec<Filter>,
    /// From `dub-sanitize.toml`. A filter overrides them.
    pub configured_skips: Vec<Filter>,
    pub marked: bool,
    pub rerun_failed: bool,
    pub partition: Option<Partition>,
    /// The modules that `--changed` leaves out.
    pub unreached: Unreached,
}

impl Selection {
    /// Whether the command line leaves some tests unwanted.
    pub fn has_filters(&self) -> bool {
        !self.filters.is_empty() || !self.skips.is_empty() || self.marked
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Choice {
    Run,
    /// Reported as skipped, for this reason.
    Skip(String),
    /// Not asked for. A run with only these checked nothing, which is an error.
    Unwanted,
    /// Left to another run. A run with only these has nothing to do, which is fine.
    Deferred,
}

/// Chooses from each suite in turn, under one checker.
pub struct Selector<'a> {
    selection: &'a Selection,
    checker: Checker,
    root: &'a Path,
    isolated: bool,
    dealer: Option<Dealer>,
    ids: HashMap<TestId, usize>,
}

impl<'a> Selector<'a> {
    pub fn new(selection: &'a Selection, checker: Checker, root: &'a Path, isolated: bool) -> Self {
        Self {
            selection,
            checker,
            root,
            isolated,
            dealer: selection.partition.map(Dealer::new),
            ids: HashMap::new(),
        }
    }

    /// Makes the ids of `cases` unique among all that this selector has seen.
    pub fn number(&mut self, cases: &mut [Case]) {
        for case in cases {
            let count = self.ids.entry(case.test.id.clone()).or_default();
            *count += 1;
            if *count > 1 {
                Arc::make_mut(&mut case.test).id.0 += &format!("#{count}");
            }
        }
    }

    /// `history` is `None` where there is no record of an earlier run.
    pub fn choose(&mut self, tests: &[&Test], runner: Runner, history: Option<&History>) -> Vec<Choice> {
        let ours = self.dealer.as_mut().map(|dealer| dealer.deal(tests, self.isolated));
        let owed = history.filter(|_| self.selection.rerun_failed).map(|history| history.owed(tests));
        let is_deferred = |index: usize| {
            [&ours, &owed].into_iter().flatten().any(|wanted| !wanted[index])
                || self.selection.unreached.contains(tests[index], self.root)
        };
        let choose = |(index, test): (usize, &&Test)| match self.judge(test, runner) {
            Choice::Run | Choice::Skip(_) if is_deferred(index) => Choice::Deferred,
            choice => choice,
        };
        tests.iter().enumerate().map(choose).collect()
    }

    /// For a suite that can only run whole, as the test `whole`: it runs if any of its `tests` is wanted.
    pub fn choose_whole(&mut self, whole: &Test, tests: &[&Test], history: Option<&History>) -> Choice {
        let is_ours = self.dealer.as_mut().is_none_or(|dealer| dealer.deal(&[whole], false)[0]);
        let is_owed =
            history.filter(|_| self.selection.rerun_failed).is_none_or(|history| history.owed(&[whole])[0]);
        match tests.iter().chain([&whole]).any(|test| self.judge(test, Runner::Own) == Choice::Run) {
            true if is_ours && is_owed => Choice::Run,
            true => Choice::Deferred,
            false => Choice::Unwanted,
        }
    }

    fn judge(&self, test: &Test, runner: Runner) -> Choice {
        let (selection, marks) = (self.selection, &test.marks);
        let any = |filters: &[Filter]| filters.iter().any(|filter| filter.matches(test, self.root));
        let has = |kinds: &[String], name: &str| kinds.is_empty() || kinds.iter().any(|kind| kind == name);
        let (name, is_checked) = (self.checker.name(), self.checker != Checker::None);
        // An argument that only the compiler could evaluate reads as "?". In doubt, the test runs.
        let is_marked =
            marks.sanitize.as_ref().is_some_and(|kinds| !is_checked || has(kinds, name) || has(kinds, "?"));
        let is_named = any(&selection.filters);
        if !selection.filters.is_empty() && !is_named
            || any(&selection.skips)
            || selection.marked && !is_marked
        {
            Choice::Unwanted
        } else if any(&selection.configured_skips) && !is_named {
            Choice::Skip(format!("skipped in {}", crate::config::FILE_NAME))
        } else if is_checked && marks.no_sanitize.as_ref().is_some_and(|kinds| has(kinds, name)) {
            Choice::Skip("marked @noSanitize".into())
        } else if runner == Runner::UnitThreaded && marks.hidden && !is_named {
            Choice::Skip("marked @HiddenTest".into())
        } else {
            Choice::Run
        }
    }
}
