//! Turns a compiled unittest into a test that users can name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::dlang::source::Source;
use crate::model::finding::{Finding, Frame, Owner};
use crate::model::test::{Marks, Test, TestId};

/// The line and column in `__unittest_L41_C1`. Of nested tests, the innermost is named last.
pub(super) fn position(symbol: &str) -> Option<(u32, u32)> {
    let (line, rest) = symbol.rsplit_once("__unittest_L")?.1.split_once("_C")?;
    let column = rest.split(|c: char| !c.is_ascii_digit()).next()?;
    // In the symbol of a nested function, the length of its name follows the column with no separator.
    Some((line.parse().ok()?, column.parse().unwrap_or(0)))
}

/// Whether `symbol` is a unittest, and not something that is nested in one.
pub(super) fn is_test(symbol: &str) -> bool {
    let Some((_, after)) = symbol.rsplit_once("__unittest_L") else { return false };
    let kind = after.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_' || c == 'C');
    // What follows the name is a plain function type, where something nested would have its own name.
    kind.is_empty()
        || kind.strip_suffix("Zv").is_some_and(|kind| !kind.contains(|c: char| c.is_ascii_digit()))
}

pub(crate) struct Namer<'a> {
    root: &'a Path,
    package: &'a str,
    sources: HashMap<PathBuf, Source>,
}

impl<'a> Namer<'a> {
    pub(crate) fn new(root: &'a Path, package: &'a str) -> Self {
        Self { root, package, sources: HashMap::new() }
    }

    /// The test at `line` of `file`. `module` is the one that runs it, which for a template need not be
    /// the one that holds it.
    pub(crate) fn test(
        &mut self,
        module: Option<&str>,
        file: Option<PathBuf>,
        line: u32,
        column: u32,
    ) -> Test {
        let read = |file: &PathBuf| Source::read(&self.root.join(file)).unwrap_or_default();
        let source = file.clone().map(|file| &*self.sources.entry(file).or_insert_with_key(read));
        let stem = file.as_deref().and_then(|file| file.file_stem()?.to_str());
        let holder = source.and_then(Source::module_name).or(stem).or(module).unwrap_or(self.package);
        Test {
            id: TestId(format!("{holder}:{line}")),
            package: self.package.to_owned(),
            module: module.unwrap_or(holder).to_owned(),
            marks: source.map(|source| source.marks_at(line, Some(column))).unwrap_or_default(),
            line: Some(line),
            file,
        }
    }

    /// A test that stands for several: `all` of a module, or the `main` of a package.
    pub(crate) fn group(&self, owner: &str, part: &str, file: Option<PathBuf>) -> Test {
        let (package, module) = (self.package.to_owned(), owner.to_owned());
        Test {
            id: TestId(format!("{owner}:{part}")),
            package,
            module,
            file,
            line: None,
            marks: Marks::default(),
        }
    }

    /// The unittest in the stacks of a symbolized finding.
    pub(crate) fn test_in(&mut self, finding: &Finding) -> Option<Test> {
        let unittest = |frame: &Frame| {
            let position = position(frame.symbol.as_deref()?).filter(|_| frame.owner == Owner::User);
            position.map(|position| (frame.file.clone(), position))
        };
        let outermost = finding.stacks.iter().find_map(|stack| stack.frames.iter().rev().find_map(unittest));
        outermost.map(|(file, (line, column))| self.test(None, file, line, column))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_gives_the_position_of_its_innermost_test() {
        assert_eq!(position("_D4cart17__unittest_L41_C1FZv"), Some((41, 1)));
        assert_eq!(position("_D1m16__unittest_L3_C1FZ1S19__unittest_L7_C12_2FZv"), Some((7, 12)));
        assert_eq!(position("__unittest_L36_C12"), Some((36, 12)));
        assert_eq!(position("_D4cart10__unittestZ"), None);
    }
}
