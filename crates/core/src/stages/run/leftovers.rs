//! The descriptors, threads and child processes that a test leaves: which of them count, and how they are put in words.

use std::path::Path;

use super::Run;
use super::observation::Observation;
use crate::base::platform::command_line::{Occupation, occupation_of};
use crate::base::process::shell_words;
use crate::base::sync::lock;
use crate::base::text::counted;
use crate::checker::LeftoverPolicy;
use crate::model::finding::{Category, Finding, Frame, Role, Stack};
use crate::stages::protocol::Resource;

/// The functions of druntime and Phobos that keep what they open or start for as long as the program runs.
const KEEPERS: [&str; 2] = ["std.parallelism.taskPool", "core.internal.gc."];

const LONGEST_COMMAND: usize = 60;

#[derive(Clone, Debug)]
pub(super) struct Leftover {
    kind: LeftoverKind,
    /// The file or the command, with nothing that differs from run to run.
    what: Option<String>,
    /// Where it was opened or started. Empty if that is where the one before was.
    pub frames: Vec<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum LeftoverKind {
    Descriptor,
    Thread,
    Child,
}

impl Leftover {
    /// Call at once, while a child is still there to be looked at. `program` is the test binary.
    pub(super) fn new(resource: Resource, program: &Path) -> Self {
        let (kind, what) = match resource {
            Resource::Descriptor(name) => (LeftoverKind::Descriptor, file_in_words(&name)),
            Resource::Thread => (LeftoverKind::Thread, None),
            Resource::Child(pid) => {
                (LeftoverKind::Child, occupation_of(pid).map(|it| child_in_words(it, program)))
            }
        };
        Self { kind, what, frames: vec![] }
    }
}

impl Run<'_> {
    /// Makes findings of what a test has left. Under `deny` they join its others; under `note` they are returned.
    pub(super) fn weigh_leftovers(&self, seen: &mut Observation) -> Vec<Finding> {
        let left = std::mem::take(&mut seen.leftovers);
        // A test that throws skips its own tidying.
        if left.is_empty() || !seen.thrown.is_empty() {
            return vec![];
        }
        let mut findings = findings(left, |frames| lock(&self.judge.symbolizer).stack(frames));
        if self.setup.checking.leftovers == LeftoverPolicy::Deny {
            seen.findings.append(&mut findings);
        } else if self.judge.acceptances().is_none() {
            // A suppression silences a note too, but `--accept` writes none for one.
            self.judge.examine(&mut findings);
        }
        findings
    }
}

/// One finding for each place and kind.
fn findings(left: Vec<Leftover>, mut symbolize: impl FnMut(&[Frame]) -> Vec<Frame>) -> Vec<Finding> {
    let mut groups: Vec<(Finding, Vec<Leftover>)> = vec![];
    let mut frames = vec![];
    for leftover in left {
        if !leftover.frames.is_empty() {
            frames = symbolize(&leftover.frames);
            frames.retain(|frame| !is_ours(frame));
        }
        let mut functions = frames.iter().filter_map(|frame| frame.function.as_deref());
        if functions.any(|name| KEEPERS.iter().any(|keeper| name.starts_with(keeper))) {
            continue;
        }
        let finding = leftover.kind.finding(frames.clone());
        match groups.iter_mut().find(|(known, _)| known.identity() == finding.identity()) {
            Some((_, members)) => members.push(leftover),
            None => groups.push((finding, vec![leftover])),
        }
    }
    let complete = |(finding, members): (Finding, Vec<Leftover>)| {
        Finding { message: message(&members), ..finding }.placed_and_written_out()
    };
    groups.into_iter().map(complete).collect()
}

fn is_ours(frame: &Frame) -> bool {
    frame.symbol.as_deref().is_some_and(|name| name.starts_with("__wrap_") || name.contains("6dubsan"))
}

impl LeftoverKind {
    fn finding(self, frames: Vec<Frame>) -> Finding {
        let (kind, label, help) = match self {
            Self::Descriptor => ("descriptor leak", "opened here", "close it, as with `scope (exit)`"),
            Self::Thread => ("thread leak", "started here", "have the thread end, and join it"),
            Self::Child => ("process leak", "started here", "have the process end, and `wait` for it"),
        };
        let stacks = vec![Stack { label: label.into(), role: Role::Allocation, frames }];
        Finding { stacks, help: Some(help.into()), ..Finding::new(Category::Leak, kind, "") }
    }
}

/// "2 descriptors left open (a pipe)". `members` are of one kind.
fn message(members: &[Leftover]) -> String {
    let count = members.len();
    let head = match members[0].kind {
        LeftoverKind::Descriptor => format!("{} left open", counted(count, "descriptor")),
        LeftoverKind::Thread => format!("{} left running", counted(count, "thread")),
        LeftoverKind::Child => {
            format!("{count} child process{} not waited for", if count == 1 { "" } else { "es" })
        }
    };
    let Some(first) = &members[0].what else { return head };
    let others = if members.iter().all(|it| it.what == members[0].what) { "" } else { ", and others" };
    format!("{head} ({first}{others})")
}

/// From a path, or from the kernel's `socket:[71]` or `anon_inode:[eventfd]`.
fn file_in_words(name: &str) -> Option<String> {
    let words = match name.split_once(':') {
        _ if name.starts_with('/') => name.strip_suffix(" (deleted)").unwrap_or(name),
        Some(("anon_inode", kind)) => kind.trim_matches(['[', ']']),
        Some((kind, _)) => kind,
        None => return None,
    };
    Some(words.into())
}

fn child_in_words(occupation: Occupation, program: &Path) -> String {
    match occupation {
        Occupation::Ended { name } => format!("`{name}`, which has ended"),
        Occupation::Running { arguments } if arguments.iter().any(|word| Path::new(word) == program) => {
            "a copy of the test binary, still running".into()
        }
        Occupation::Running { mut arguments } => {
            arguments[0] = arguments[0].rsplit('/').next().unwrap_or_default().to_owned();
            let command = shell_words(arguments);
            let rest = if command.chars().count() > LONGEST_COMMAND { "…" } else { "" };
            format!("`{command:.LONGEST_COMMAND$}{rest}`, still running")
        }
    }
}
