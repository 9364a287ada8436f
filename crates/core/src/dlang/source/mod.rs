//! What we read from D source without a compiler: the attributes on tests, and what a module imports.

mod attribute;
mod imports;
mod lexer;
mod literal;
mod methods;
#[cfg(test)]
mod tests;
mod unittests;

use std::path::Path;

pub(crate) use imports::Imports;
pub(crate) use methods::methods_of;

use crate::model::test::Marks;
use lexer::Tokens;
use unittests::Unittest;

/// The facts about one file. Any text has them: what is not D is passed over.
#[derive(Clone, Debug, Default)]
pub struct Source {
    module_name: Option<String>,
    imports: Imports,
    acts_without_import: bool,
    has_foreign_linkage: bool,
    has_mixins: bool,
    has_main: bool,
    /// In order of line, then column.
    unittests: Vec<Unittest>,
}

impl Source {
    pub fn read(path: &Path) -> std::io::Result<Self> {
        Ok(Self::parse(&String::from_utf8_lossy(&std::fs::read(path)?)))
    }

    pub fn parse(text: &str) -> Self {
        let tokens = Tokens::new(text);
        Self {
            module_name: imports::module_name(&tokens),
            imports: imports::find(&tokens),
            acts_without_import: imports::acts_without_import(&tokens),
            has_foreign_linkage: imports::has_foreign_linkage(&tokens),
            has_mixins: (0..tokens.len()).any(|index| tokens.at(index) == "mixin"),
            has_main: (0..tokens.len())
                .any(|index| [tokens.at(index), tokens.at(index + 1)] == ["main", "("]),
            unittests: unittests::find(&tokens),
        }
    }

    /// The attributes of the `unittest` keyword on `line`; of several, the one nearest to `column`.
    pub fn marks_at(&self, line: u32, column: Option<u32>) -> Marks {
        let column = column.unwrap_or(0);
        let next = self.unittests.partition_point(|test| (test.line, test.column) < (line, column));
        // Compilers differ on whether a column counts bytes or characters.
        self.unittests[next.saturating_sub(1)..]
            .iter()
            .take(2)
            .filter(|test| test.line == line)
            .min_by_key(|test| test.column.abs_diff(column))
            .map(|test| test.marks.clone())
            .unwrap_or_default()
    }

    /// Tests in a token string count, since it is there to be mixed in.
    pub fn has_unittests(&self) -> bool {
        !self.unittests.is_empty()
    }

    /// From the `module` declaration. A file without one is named by its stem.
    pub fn module_name(&self) -> Option<&str> {
        self.module_name.as_deref()
    }

    /// Whether it speaks of a linkage other than D's, if only in a template or a string.
    pub fn has_foreign_linkage(&self) -> bool {
        self.has_foreign_linkage
    }

    pub fn has_mixins(&self) -> bool {
        self.has_mixins
    }

    pub fn has_main(&self) -> bool {
        self.has_main
    }

    pub fn imports(&self) -> &Imports {
        &self.imports
    }

    /// Whether its code can run for a test that does not import it: it has a module constructor, or
    /// defines something that others can declare for themselves, such as an `extern(C)` function.
    pub fn acts_without_import(&self) -> bool {
        self.acts_without_import
    }
}
