//! Finds exactly the tests that druntime would run, in its order, in the linked binary.
//!
//! Each module's `ModuleInfo.unitTest` is a function that calls its tests, or the test itself when there
//! is one. Where the tests cannot be told apart, the module runs as one test: never fewer.

mod naming;
mod runner;
mod survey;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use naming::Namer;
pub(crate) use runner::Runner;
use serde::{Deserialize, Serialize};
pub(crate) use survey::{Survey, TestFunction, has_checked_accesses};

use crate::base::cache::{Cache, Key, Stamp};
use crate::base::error::{Error, Result};
use crate::base::files::map_file;
use crate::dlang::binary::{Code, Function};
use crate::dlang::demangle;
use crate::dlang::symbolize::Symbolizer;
use crate::model::finding::Owner;
use crate::model::test::Test;
use crate::stages::protocol::{Entry, Module};

/// A test, and the function to call for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Case {
    pub test: Arc<Test>,
    pub entry: Entry,
    /// Whether it may run the code of modules that its own does not import, as a template's instance can.
    pub is_instance: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Discovery {
    pub cases: Vec<Case>,
    pub runner: Runner,
    pub constructors: Vec<Constructor>,
}

/// A module constructor or destructor of the user's.
#[derive(Hash, Serialize, Deserialize)]
pub(crate) struct Constructor {
    /// The file that holds its code, which for a mixin is not that of the module that it belongs to.
    pub file: PathBuf,
    /// Its short name.
    pub function: String,
    pub is_instance: bool,
}

/// A test binary, and what it said of itself when it started.
#[derive(Hash)]
pub(crate) struct Binary<'a> {
    pub path: &'a Path,
    pub root: &'a Path,
    pub package: &'a str,
    /// `None` without druntime, where the tests are found by their names.
    pub modules: Option<&'a [Module]>,
    pub replaces_runner: bool,
    /// Whether its `main` may be the test suite.
    pub main_may_test: bool,
    /// A symbol that it must have, or the checker's flags did not reach the compiler.
    pub proof: Option<&'a str>,
}

pub(crate) fn discover(cache: &Cache, binary: &Binary, symbolizer: &mut Symbolizer) -> Result<Discovery> {
    cache.remember(Key::of(("tests", Stamp::of_output(binary.path), binary)), || {
        let data = map_file(binary.path)?;
        let code = parse(&data, binary.path)?;
        if let Some(proof) = binary.proof.filter(|proof| !code.mentions(proof)) {
            return Err(Error::unavailable(format!(
                "{} is not instrumented: it lacks {proof}",
                binary.path.display()
            ))
            .with_help("check that no build command of the recipe strips or replaces the binary"));
        }
        let namer = Namer::new(binary.root, binary.package);
        let mut search = Search { binary, code: &code, symbolizer, namer };
        let mut cases = match binary.modules {
            Some(modules) => modules.iter().flat_map(|module| search.cases_of(module)).collect(),
            None => search.cases_by_name(),
        };
        // druntime calls `main` only where there are no unittests.
        let main_runs = cases.is_empty() || binary.modules.is_none();
        let runner = match binary.replaces_runner {
            true => runner::recognise(&code, &mut cases),
            false if main_runs && binary.main_may_test && runner::main_does_work(&code) => Runner::Own,
            false => Runner::Druntime,
        };
        Ok(Discovery { cases, runner, constructors: search.constructors() })
    })
}

/// Fails for a script, whose interpreter a checker would check in its place.
pub(crate) fn check_is_program(path: &Path) -> Result<()> {
    parse(&map_file(path)?, path).map(drop)
}

fn parse<'a>(data: &'a [u8], path: &Path) -> Result<Code<'a>> {
    Code::parse(data)
        .map_err(|cause| Error::unavailable(format!("{} is not a compiled program: {cause}", path.display())))
}

struct Search<'a> {
    binary: &'a Binary<'a>,
    code: &'a Code<'a>,
    symbolizer: &'a mut Symbolizer,
    namer: Namer<'a>,
}

impl<'a> Search<'a> {
    fn cases_of(&mut self, module: &Module) -> Vec<Case> {
        // In a shared library, some calls go through a table that hides their targets.
        let function = self.code.at(module.entry.offset).filter(|_| module.entry.object == 0);
        if let Some(tests) = function.and_then(|function| self.tests_behind(function)) {
            return tests.into_iter().filter_map(|test| self.case(Some(&module.name), test)).collect();
        }
        let place =
            function.and_then(|function| self.symbolizer.first_line(self.binary.path, function.range()));
        let test = self.namer.group(&module.name, "all", place.and_then(|place| place.file));
        vec![Case { test: Arc::new(test), entry: module.entry, is_instance: true }]
    }

    fn tests_behind(&mut self, function: Function<'a>) -> Option<Vec<Function<'a>>> {
        let is_test = |function: &Function| naming::position(function.name).is_some();
        // LDC gives its own function no line; the others give it one. Any more is a test that was inlined.
        let own_lines = match function.name {
            name if name.ends_with("10__unittestZ") => 0,
            name if name.ends_with("9__modtestFZv") => 1,
            _ => return is_test(&function).then(|| vec![function]),
        };
        let mut lines: Vec<u32> =
            self.symbolizer.rows(self.binary.path, function.range()).map(|row| row.1).collect();
        lines.dedup();
        let tests: Vec<_> = self.code.calls(function).collect();
        (lines.len() <= own_lines && !tests.is_empty() && tests.iter().all(is_test)).then_some(tests)
    }

    /// In order of name, which unlike their addresses does not depend on other code.
    fn constructors(&mut self) -> Vec<Constructor> {
        let is_constructor =
            |function: &Function| ["taticCtor", "taticDtor"].iter().any(|it| function.name.contains(it));
        let mut functions: Vec<_> = self.code.functions().filter(is_constructor).collect();
        functions.sort_by_key(|function| function.name);
        let describe = |function: Function| {
            let place = self.symbolizer.first_line(self.binary.path, function.range())?;
            let name = demangle::short_name(function.name).unwrap_or_default();
            let file = place.file.filter(|_| place.owner == Owner::User)?;
            Some(Constructor { file, function: name, is_instance: function.name.contains("__T") })
        };
        functions.into_iter().filter_map(describe).collect()
    }

    fn cases_by_name(&mut self) -> Vec<Case> {
        let tests = self.code.functions().filter(|function| naming::is_test(function.name));
        let mut cases: Vec<_> = tests.filter_map(|test| self.case(None, test)).collect();
        cases.sort_by(|a, b| (&a.test.module, a.test.line).cmp(&(&b.test.module, b.test.line)));
        cases
    }

    fn case(&mut self, module: Option<&str>, function: Function) -> Option<Case> {
        let (line, column) = naming::position(function.name)?;
        let place = self.symbolizer.first_line(self.binary.path, function.range()).unwrap_or_default();
        // The symbol of a mixed-in test counts the mixin's own lines, past those of the file.
        let line = place.line.map_or(line, |first| first.min(line));
        let test = self.namer.test(module, place.file, line, column);
        let entry = Entry { object: 0, offset: function.address };
        Some(Case { test: Arc::new(test), entry, is_instance: function.name.contains("__T") })
    }
}
