//! A unittest as users name it: its id, its place, and the attributes written on it.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// `module:line`, with `#2`, `#3` for tests that share a line; for a program, its path. Unique within a package.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestId(pub String);

impl fmt::Display for TestId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Test {
    pub id: TestId,
    pub package: String,
    pub module: String,
    /// Relative to the package's root when inside it.
    pub file: Option<PathBuf>,
    /// The line of the `unittest` keyword.
    pub line: Option<u32>,
    pub marks: Marks,
}

/// The attributes that we honour. Ours are recognised by name, so users need no dependency. unit-threaded tells
/// us its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marks {
    /// From `@("...")`, or unit-threaded's `@Name("...")`.
    pub name: Option<String>,
    /// `@Serial`: no other test runs meanwhile.
    pub serial: bool,
    /// The arguments of `@noSanitize`; empty when it has none, which means every checker.
    pub no_sanitize: Option<Vec<String>>,
    /// The arguments of `@sanitize`, likewise.
    pub sanitize: Option<Vec<String>>,
    /// unit-threaded's `@HiddenTest`: runs only when asked for by name.
    pub hidden: bool,
    /// unit-threaded's `@ShouldFail` and `@ShouldFailWith!T`.
    pub should_fail: Option<ExpectedFailure>,
    /// unit-threaded's `@Flaky`: how many tries the test asks for.
    pub flaky_tries: Option<u32>,
}

impl Marks {
    /// Stands for an argument that only the compiler could evaluate.
    pub const UNKNOWN_ARGUMENT: &str = "?";
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExpectedFailure {
    Any,
    /// The full name of the type that must be thrown.
    With(String),
}
