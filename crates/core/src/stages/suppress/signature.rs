//! A finding as an entry sees it: the user's calls, by name and by the text of their lines.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::dlang::demangle::stable_name;
use crate::model::checker::Checker;
use crate::model::finding::{Category, Finding, Frame, Owner};

/// How many calls `--accept` writes down. With too few, a new leak through an old allocator would pass.
const DEPTH: usize = 12;
const LONGEST_CODE: usize = 120;

pub(super) struct Signature {
    pub category: Category,
    /// Innermost first: the access, or a leak's allocation.
    pub stack: Vec<Call>,
    /// The other side of a race, or the free.
    pub other: Vec<Call>,
    /// The finding's `repeats`, if another defect could be among them.
    pub repeats: Option<u64>,
}

#[derive(PartialEq)]
pub(super) struct Call {
    /// As the report shows it.
    pub short_name: String,
    pub stable_name: String,
    /// Empty where there is no source.
    pub code: String,
    line: Option<u32>,
}

/// The lines of the calls that identify a signature. They tell apart defects that read the same.
pub(super) type Place = Vec<Option<u32>>;

impl Signature {
    pub(super) fn of(checker: Checker, finding: &Finding, lines: &mut Lines) -> Self {
        let mut sides = finding.sides().map(|stack| calls(&stack.frames, lines));
        let [stack, other] = [(); 2].map(|()| sides.next().unwrap_or_default());
        let repeats = (checker.definition().may_stand_for_others)(finding).then_some(finding.repeats);
        Self { category: finding.category, stack, other, repeats }
    }

    /// Whether timing decides which side is caught, and by way of which callers.
    pub(super) fn is_symmetric(&self) -> bool {
        matches!(self.category, Category::Race | Category::Threading)
    }

    /// The calls that are the same from run to run.
    pub(super) fn identifying(&self) -> [&[Call]; 2] {
        let depth = if self.is_symmetric() { 1 } else { DEPTH };
        [&self.stack[..self.stack.len().min(depth)], &self.other[..self.other.len().min(1)]]
    }

    pub(super) fn place(&self) -> Place {
        let mut place: Place = self.identifying().into_iter().flatten().map(|call| call.line).collect();
        if self.is_symmetric() {
            place.sort();
        }
        place
    }
}

/// The user's frames, or all that have names if none is the user's. Recursion counts once.
fn calls(frames: &[Frame], lines: &mut Lines) -> Vec<Call> {
    let has_users = frames.iter().any(|frame| frame.owner == Owner::User);
    let call = |frame: &Frame| {
        let short_name = frame.function.clone()?;
        let stable_name = frame.symbol.as_deref().and_then(stable_name).unwrap_or_else(|| short_name.clone());
        let place = frame.file.as_deref().zip(frame.line).filter(|_| has_users);
        let code = place.map(|(file, line)| lines.code(file, line)).unwrap_or_default();
        Some(Call { short_name, stable_name, code, line: frame.line })
    };
    let mut calls: Vec<_> =
        frames.iter().filter(|frame| !has_users || frame.owner == Owner::User).filter_map(call).collect();
    calls.dedup();
    calls
}

/// Source files, each read once.
pub(super) struct Lines {
    root: PathBuf,
    files: HashMap<PathBuf, Vec<String>>,
}

impl Lines {
    pub(super) fn new(root: PathBuf) -> Self {
        Self { root, files: HashMap::new() }
    }

    /// The line, with its blanks evened out and without a comment at its end.
    fn code(&mut self, file: &Path, line: u32) -> String {
        let lines = self.files.entry(self.root.join(file)).or_insert_with_key(|path| {
            let bytes = std::fs::read(path).unwrap_or_default();
            String::from_utf8_lossy(&bytes)
                .trim_start_matches('\u{feff}')
                .lines()
                .map(str::to_owned)
                .collect()
        });
        let text = lines.get((line as usize).wrapping_sub(1)).map_or("", String::as_str);
        let words: Vec<_> = text.split_whitespace().take_while(|word| !word.starts_with("//")).collect();
        words.join(" ").chars().take(LONGEST_CODE).collect()
    }
}
