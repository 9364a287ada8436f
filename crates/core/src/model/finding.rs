//! What a checker reports, in one shape for every tool.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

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
    /// How many further errors the tool counted in the same test without reporting them. Valgrind does that
    /// with each error whose four innermost calls are those of an earlier one.
    #[serde(skip)]
    pub repeats: u64,
}

/// What two findings have in common if they are the same defect: see [`Finding::identity`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity<'a> {
    category: Category,
    kind: Option<&'a str>,
    sites: Vec<Site<'a>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Site<'a> {
    Line(Option<&'a Path>, u32),
    /// A function without debug information, or the message of a finding without stacks.
    Named(Option<&'a str>),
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
            repeats: 0,
        }
    }

    pub fn headline(&self) -> String {
        format!("{}: {}", self.kind, self.message)
    }

    /// Completes a finding of our own making, whose frames have their names already, with its place and raw text.
    pub(crate) fn placed_and_written_out(self) -> Self {
        let mut raw = self.headline() + "\n";
        for stack in &self.stacks {
            raw += &format!("  {}:\n", stack.label);
            raw.extend(stack.frames.iter().map(frame_line));
        }
        let place = self.stacks.iter().find_map(|stack| user_frame(&stack.frames));
        let (file, line) = place.map_or((None, None), |frame| (frame.file.clone(), frame.line));
        Self { raw, file, line, ..self }
    }

    /// The stacks of the faulty operations: the bad access or a leak's allocation, then the free or the other
    /// side of a race. Where the memory came from is left out, since each test brings its own.
    pub fn sides(&self) -> impl Iterator<Item = &Stack> {
        let others =
            self.stacks.iter().skip(1).filter(|stack| matches!(stack.role, Role::Access | Role::Free));
        self.stacks.first().into_iter().chain(others)
    }

    /// The one definition of "the same defect": the same sort of fault, with its [sides](Self::sides) at the
    /// same lines of the user's code. A suppression may narrow that down to certain callers.
    pub fn identity(&self) -> Identity<'_> {
        let mut sites: Vec<_> = self
            .sides()
            .flat_map(|stack| user_frame(&stack.frames).map_or(&stack.frames[..], std::slice::from_ref))
            .map(|frame| match frame.line {
                Some(line) => Site::Line(frame.file.as_deref(), line),
                None => Site::Named(frame.function.as_deref()),
            })
            .collect();
        if sites.is_empty() {
            sites.push(Site::Named(Some(&self.message)));
        }
        // Either side of a race may be the one that is caught.
        sites.sort();
        // memcheck reports a bad `*p += 1` as one kind for the read, and as another for the write.
        let kind = (self.category != Category::Memory).then_some(&*self.kind);
        Identity { category: self.category, kind, sites }
    }
}

fn frame_line(frame: &Frame) -> String {
    let place = frame.file.as_ref().zip(frame.line).filter(|_| frame.owner == Owner::User);
    let place = place.map(|(file, line)| format!(" {}:{line}", file.display())).unwrap_or_default();
    format!("    {}{place}\n", frame.function.as_deref().unwrap_or("(unknown)"))
}

/// Gives `findings`, which are all that one test drew, their `repeats`. The tool `counted` that many errors.
pub(crate) fn note_repeats(findings: &mut [Finding], counted: u64) {
    let repeats = counted.saturating_sub(findings.len() as u64);
    findings.iter_mut().for_each(|finding| finding.repeats = repeats);
}

/// Leaves the first finding of each defect, and adds the raw reports of the later ones to its own.
pub(crate) fn merge_duplicates(findings: &mut Vec<Finding>) {
    let mut known = HashMap::new();
    let places: Vec<_> = findings
        .iter()
        .map(|finding| {
            let next = known.len();
            *known.entry(finding.identity()).or_insert(next)
        })
        .collect();
    for (finding, place) in std::mem::take(findings).into_iter().zip(places) {
        match findings.get_mut(place) {
            Some(first) => first.raw.push_str(&finding.raw),
            None => findings.push(finding),
        }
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
    /// The name as the tool or the binary has it, usually mangled.
    #[serde(skip)]
    pub symbol: Option<String>,
    #[serde(skip)]
    pub address: Option<CodeAddress>,
    #[serde(skip)]
    pub owner: Owner,
}

/// The innermost frame in the user's code.
pub(crate) fn user_frame(frames: &[Frame]) -> Option<&Frame> {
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
