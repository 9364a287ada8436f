//! What a checker reports, in one shape for every tool.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Our own word for a defect, the same under every checker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Category {
    Memory,
    Leak,
    Race,
    Uninitialized,
    Threading,
    Crash,
    Other,
}

/// One defect, as one tool saw it once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub category: Category,
    /// The tool's own word, such as `heap-use-after-free` or `InvalidRead`.
    pub kind: String,
    /// One lower-case clause, free of addresses and process ids.
    pub message: String,
    /// The innermost frame in the user's code. Parsers leave it empty.
    pub file: Option<PathBuf>,
    pub line: Option<u32>,
    /// The stack that locates the defect comes first: the bad access, or a leak's allocation.
    pub stacks: Vec<Stack>,
    /// One line on the usual cause, or on how to learn more.
    pub help: Option<String>,
    /// The tool's report as it wrote it.
    #[serde(skip)]
    pub raw: String,
}

impl Finding {
    pub fn new(category: Category, kind: impl Into<String>, message: impl Into<String>) -> Self {
        let (kind, message) = (kind.into(), message.into());
        Self {
            category,
            kind,
            message,
            file: None,
            line: None,
            stacks: vec![],
            help: None,
            raw: String::new(),
        }
    }

    pub fn headline(&self) -> String {
        format!("{}: {}", self.kind, self.message)
    }
}

/// A call stack, innermost frame first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Stack {
    /// What happened there: "write by thread 2", "freed here".
    pub label: String,
    #[serde(skip)]
    pub role: Role,
    pub frames: Vec<Frame>,
}

/// The part that a stack plays in its finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The faulty operation, or either side of a race.
    Access,
    Free,
    Allocation,
    /// Where an uninitialized value came from, or the frame that held a local.
    Origin,
    /// Background, such as where a thread or a lock was made.
    Context,
}

/// One call. Parsers fill in what the report says; the symbolizer adds the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Frame {
    /// The short D name, made from `symbol`.
    pub function: Option<String>,
    pub file: Option<PathBuf>,
    pub line: Option<u32>,
    #[serde(skip)]
    pub column: Option<u32>,
    /// The name as the tool or the binary has it, usually mangled.
    #[serde(skip)]
    pub symbol: Option<String>,
    #[serde(skip)]
    pub address: Option<CodeAddress>,
    #[serde(skip)]
    pub owner: Owner,
}

/// The innermost frame in the user's code.
pub fn user_frame(frames: &[Frame]) -> Option<&Frame> {
    let users = || frames.iter().filter(|frame| frame.owner == Owner::User);
    users().find(|frame| frame.line.is_some()).or_else(|| users().next())
}

/// A place in a program or shared library, as its own debug information counts addresses.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CodeAddress {
    pub object: PathBuf,
    pub offset: u64,
}

/// Whose code a frame is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Owner {
    /// The package under test, or one of its dependencies.
    User,
    /// druntime, Phobos, libc, the checker, or our own runtime.
    #[default]
    Runtime,
}
