//! What the other tests of a suite have to do with one test's failure.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::OnceLock;

use object::{Object, ObjectSection, ObjectSymbol};

use crate::base::files::map_file;
use crate::dlang::demangle::short_name;
use crate::dlang::source::Source;
use crate::model::finding::{Finding, Frame};
use crate::model::test::Test;
use crate::stages::discover::Case;

/// All the tests of a suite, in `dub test`'s order, whether or not they are to run.
pub(crate) struct Neighbours<'a> {
    cases: &'a [Case],
    root: &'a Path,
    /// The full names of the binary's global, static and thread-local variables.
    variables: OnceLock<BTreeSet<String>>,
}

impl<'a> Neighbours<'a> {
    pub(crate) fn new(cases: &'a [Case], root: &'a Path) -> Self {
        Self { cases, root, variables: OnceLock::new() }
    }

    /// Whether the test at `position` may rely on what an earlier one would have left behind. That takes a test
    /// which `has_run` denies, and a variable that both can reach in their own modules or one import away.
    pub(super) fn may_miss_one(
        &self,
        position: usize,
        has_run: impl Fn(usize) -> bool,
        binary: &Path,
    ) -> bool {
        let mut missed: Vec<_> =
            (0..position).filter(|&at| !has_run(at)).map(|at| &*self.cases[at].test).collect();
        missed.dedup_by_key(|test| &test.file);
        if missed.is_empty() {
            return false;
        }
        let variables = self.variables.get_or_init(|| variables_in(binary).unwrap_or_default());
        let mut shared = self.modules_in_reach(&self.cases[position].test);
        shared.retain(|module| {
            let start = format!("{module}.");
            variables.range(start.clone()..).next().is_some_and(|name| name.starts_with(&start))
        });
        !shared.is_empty()
            && missed.iter().rev().any(|test| !self.modules_in_reach(test).is_disjoint(&shared))
    }

    fn modules_in_reach(&self, test: &Test) -> BTreeSet<String> {
        let source = test.file.as_ref().and_then(|file| Source::read(&self.root.join(file)).ok());
        let mut modules = source.map(|source| source.imports().modules.clone()).unwrap_or_default();
        modules.retain(|module| !matches!(module.split('.').next(), Some("std" | "core" | "etc")));
        modules.insert(test.module.clone());
        modules
    }
}

/// The label of the stack in which `finding` shows `other` at work, such as where it made a block or a thread.
pub(super) fn part_in<'f>(finding: &'f Finding, other: &Test) -> Option<&'f str> {
    let name = format!("__unittest_L{}_C", other.line?);
    let is_others = |frame: &Frame| {
        frame.file == other.file && frame.symbol.as_ref().is_some_and(|it| it.contains(&name))
    };
    finding.stacks.iter().find(|stack| stack.frames.iter().any(is_others)).map(|stack| &*stack.label)
}

fn variables_in(binary: &Path) -> Option<BTreeSet<String>> {
    let data = map_file(binary).ok()?;
    let file = object::File::parse(&*data).ok()?;
    let name = |symbol: object::Symbol| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let is_writable = matches!(section.name().ok()?, ".data" | ".bss" | ".tdata" | ".tbss");
        // The compiler's own tables have no type, and end in `Z` for that.
        short_name(symbol.name().ok().filter(|name| is_writable && !name.ends_with('Z'))?)
    };
    Some(file.symbols().filter_map(name).collect())
}
