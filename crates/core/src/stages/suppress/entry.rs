//! One `[[suppress]]` entry, and the findings that it matches.

use std::time::SystemTime;

use serde::Deserialize;

use super::signature::{Call, Signature};
use crate::model::checker::Checker;
use crate::model::finding::{Category, Finding};

/// In a stack, stands for any number of calls.
const ANY_CALLS: &str = "...";

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Suppression {
    pub category: Category,
    /// Empty for all.
    #[serde(default)]
    pub checkers: Vec<Checker>,
    /// The innermost calls in the user's code, each as `function` or `function: the text of its line`.
    pub stack: Vec<String>,
    /// Likewise, for the other side of a race or for the free.
    #[serde(default)]
    pub other: Vec<String>,
    /// How many different places in the source it may match.
    pub places: Option<usize>,
    /// How many errors memcheck may count, but not report, in a test that has this finding.
    pub repeats: Option<u64>,
    pub reason: String,
    /// Its file and line.
    #[serde(skip)]
    pub place: String,
}

impl Suppression {
    /// The narrowest entry that will match `finding` again. There is none for a stack without names,
    /// nor for a crash, which fails its test in any case.
    pub(super) fn accepting(finding: &Finding, signature: &Signature) -> Option<Self> {
        let written = |call: &Call| match call.code.as_str() {
            "" => call.stable_name.clone(),
            code => format!("{}: {code}", call.stable_name),
        };
        let mut sides = signature.identifying().map(|calls| calls.iter().map(written).collect::<Vec<_>>());
        if signature.is_symmetric() {
            sides.sort_by_key(|side| (side.is_empty(), side.clone()));
        }
        let [stack, other] = sides;
        let now = humantime::format_rfc3339(SystemTime::now()).to_string();
        let reason = format!("accepted on {}: {}", now.split('T').next()?, finding.kind);
        let (category, place) = (finding.category, String::new());
        (!stack.is_empty() && category != Category::Crash).then_some(Self {
            category,
            checkers: vec![],
            stack,
            other,
            places: None,
            repeats: None,
            reason,
            place,
        })
    }

    /// What is wrong with it that its types do not rule out.
    pub(crate) fn check(&self) -> Result<(), &'static str> {
        if self.reason.trim().is_empty() {
            return Err("a suppression needs a `reason`");
        }
        if !self.stack.iter().any(|call| call.contains(char::is_alphanumeric)) {
            return Err("`stack` must name a function, or the entry would hide every finding");
        }
        if self.places == Some(0) {
            return Err("`places` must be at least 1");
        }
        Ok(())
    }

    /// What it matches, whatever its reason.
    pub(crate) fn identity(&self) -> (&[String], &[String], Category) {
        (&self.stack, &self.other, self.category)
    }

    pub(super) fn is_for(&self, checker: Checker, category: Category) -> bool {
        self.category == category && (self.checkers.is_empty() || self.checkers.contains(&checker))
    }

    pub(super) fn matches(&self, checker: Checker, signature: &Signature) -> bool {
        let fits = |stack, other| starts(&self.stack, stack) && starts(&self.other, other);
        self.is_for(checker, signature.category)
            && (fits(&signature.stack, &signature.other)
                || signature.is_symmetric() && fits(&signature.other, &signature.stack))
    }
}

/// Whether `calls` begins with what `patterns` describes.
fn starts(patterns: &[String], calls: &[Call]) -> bool {
    let patterns: Vec<_> = patterns.iter().map(String::as_str).chain([ANY_CALLS]).collect();
    wildcard_match(&patterns, ANY_CALLS, calls, describes)
}

fn describes(pattern: &str, call: &Call) -> bool {
    let (name, code) = pattern.split_once(": ").map_or((pattern, None), |(name, code)| (name, Some(code)));
    let names = |actual: &String| wildcard_match(name.as_bytes(), b'*', actual.as_bytes(), |a, b| a == *b);
    let tokens = |code: &str| code.split_whitespace().collect::<String>();
    [&call.stable_name, &call.short_name].into_iter().any(names)
        && code.is_none_or(|code| tokens(code) == tokens(&call.code))
}

/// Whether `pattern`, in which `star` stands for any run of items, covers all of `items`.
fn wildcard_match<P: Copy + PartialEq, T>(
    pattern: &[P],
    star: P,
    items: &[T],
    fits: impl Fn(P, &T) -> bool,
) -> bool {
    // Only the latest star ever needs to take more, which bounds the time by the product of the lengths.
    let (mut next, mut at, mut retry) = (0, 0, None);
    while at < items.len() {
        match (pattern.get(next), retry) {
            (Some(&part), _) if part == star => (next, retry) = (next + 1, Some((next + 1, at))),
            (Some(&part), _) if fits(part, &items[at]) => (next, at) = (next + 1, at + 1),
            (_, Some((after, from))) => (next, at, retry) = (after, from + 1, Some((after, from + 1))),
            (_, None) => return false,
        }
    }
    pattern[next..].iter().all(|&part| part == star)
}
