//! Decides which of the discovered tests run.

mod filter;
mod history;
mod partition;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

pub(crate) use filter::Filter;
pub(crate) use history::History;
pub(crate) use partition::Partition;

use crate::model::checker::Checker;
use crate::model::test::{Marks, Test, TestId};
use crate::stages::changed::Unreached;
use crate::stages::discover::Case;
use partition::Dealer;

/// The user's choices about what to run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    pub filters: Vec<Filter>,
    pub skips: Vec<Filter>,
    /// From `dub-sanitize.toml`. A filter overrides them.
    pub configured_skips: Vec<Filter>,
    pub marked: bool,
    pub rerun_failed: bool,
    pub partition: Option<Partition>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Run,
    /// Reported as skipped, for this reason.
    Skip(String),
    /// Not asked for. A run with only these checked nothing, which is an error.
    Unwanted,
    /// Left to another run. A run with only these has nothing to do, which is fine.
    Deferred,
    /// Like `Deferred`, for a test that would have been skipped.
    SkipDeferred,
    /// Like `Deferred`, for a test that has passed, and that the change does not reach.
    Unaffected,
}

/// What earlier runs have shown about a suite.
#[derive(Clone, Copy)]
pub(crate) struct Earlier<'a> {
    /// `None` where there is no record of a run.
    pub history: Option<&'a History>,
    /// `None` unless `--changed` can leave tests out.
    pub unreached: Option<&'a Unreached>,
}

/// Chooses from each suite in turn, under one checker.
pub(crate) struct Selector<'a> {
    selection: &'a Selection,
    checker: Checker,
    root: &'a Path,
    isolated: bool,
    dealer: Option<Dealer>,
    ids: HashMap<TestId, usize>,
}

impl<'a> Selector<'a> {
    pub(crate) fn new(selection: &'a Selection, checker: Checker, root: &'a Path, isolated: bool) -> Self {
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
    pub(crate) fn number(&mut self, cases: &mut [Case]) {
        for case in cases {
            let count = self.ids.entry(case.test.id.clone()).or_default();
            *count += 1;
            if *count > 1 {
                Arc::make_mut(&mut case.test).id.0 += &format!("#{count}");
            }
        }
    }

    pub(crate) fn choose(&mut self, cases: &[Case], earlier: Earlier) -> Vec<Choice> {
        let tests: Vec<&Test> = cases.iter().map(|case| &*case.test).collect();
        self.choose_among(&tests, |index| cases[index].is_instance, earlier)
    }

    /// Only its build can show that a program is unaffected by a change, so that plays no part here.
    pub(crate) fn choose_programs(&mut self, programs: &[&Test], history: Option<&History>) -> Vec<Choice> {
        self.choose_among(programs, |_| false, Earlier { history, unreached: None })
    }

    fn choose_among(
        &mut self,
        tests: &[&Test],
        is_instance: impl Fn(usize) -> bool,
        earlier: Earlier,
    ) -> Vec<Choice> {
        let ours = self.dealer.as_mut().map(|dealer| dealer.deal(tests, self.isolated));
        let owed = earlier.history.filter(|_| self.selection.rerun_failed).map(|history| history.owed(tests));
        let choose = |(index, test): (usize, &&Test)| {
            let is_anothers = ours.as_ref().is_some_and(|ours| !ours[index]);
            let unreached = earlier.unreached.filter(|it| it.contains(test, is_instance(index), self.root));
            match self.judge(test) {
                Choice::Skip(_) if is_anothers || owed.is_some() || unreached.is_some() => {
                    Choice::SkipDeferred
                }
                Choice::Run if unreached.is_some_and(|it| it.has_passed(test)) => Choice::Unaffected,
                Choice::Run if is_anothers || owed.as_ref().is_some_and(|owed| !owed[index]) => {
                    Choice::Deferred
                }
                choice => choice,
            }
        };
        tests.iter().enumerate().map(choose).collect()
    }

    /// For a suite that can only run whole, as the test `whole`: it runs if any of its `cases` is wanted.
    pub(crate) fn choose_whole(&mut self, whole: &Test, cases: &[Case], earlier: Earlier) -> Choice {
        let is_ours = self.dealer.as_mut().is_none_or(|dealer| dealer.deal(&[whole], false)[0]);
        let history = earlier.history.filter(|_| self.selection.rerun_failed);
        let is_owed = history.is_none_or(|history| history.owed(&[whole])[0]);
        let mut tests = cases.iter().map(|case| &*case.test).chain([whole]);
        if !tests.any(|test| self.judge(test) == Choice::Run) {
            Choice::Unwanted
        } else if earlier
            .unreached
            .is_some_and(|it| it.contains(whole, true, self.root) && it.has_passed(whole))
        {
            Choice::Unaffected
        } else if is_ours && is_owed {
            Choice::Run
        } else {
            Choice::Deferred
        }
    }

    fn judge(&self, test: &Test) -> Choice {
        let (selection, marks) = (self.selection, &test.marks);
        let is_an_id = |text: &str| self.ids.contains_key(&TestId(text.split('#').take(1).collect()));
        let any = |filters: &[Filter]| filters.iter().any(|filter| filter.matches(test, self.root, is_an_id));
        let has = |kinds: &[String], name: &str| kinds.is_empty() || kinds.iter().any(|kind| kind == name);
        let (name, is_checked) = (self.checker.name(), self.checker.definition().checks_anything());
        // Where an argument cannot be read, the test runs.
        let is_marked = marks
            .sanitize
            .as_ref()
            .is_some_and(|kinds| !is_checked || has(kinds, name) || has(kinds, Marks::UNKNOWN_ARGUMENT));
        let is_named = any(&selection.filters);
        if !selection.filters.is_empty() && !is_named
            || any(&selection.skips)
            || selection.marked && !is_marked
        {
            Choice::Unwanted
        } else if any(&selection.configured_skips) && !is_named {
            Choice::Skip(format!("skipped in {}", crate::model::CONFIG_FILE))
        } else if is_checked && marks.no_sanitize.as_ref().is_some_and(|kinds| has(kinds, name)) {
            Choice::Skip("marked @noSanitize".into())
        } else if marks.hidden && !is_named {
            Choice::Skip("marked @HiddenTest".into())
        } else {
            Choice::Run
        }
    }
}
