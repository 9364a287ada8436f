//! Says what a sanitizer's report means: its kind, category and message, and the part each stack plays.

use super::{Report, Sanitizer, Section};
use crate::checker::messages::{self, clause, number_after};
use crate::model::finding::{Category, Finding, Frame, Role, Stack};

/// Titles that do not start with the kind, and the kind that ASan's summary gives each.
const WORDY_TITLES: [(&str, &str); 8] = [
    ("attempting double-free", "double-free"),
    ("attempting free on", "bad-free"),
    ("attempting to call malloc_usable_size", "bad-malloc_usable_size"),
    ("requested allocation size", "allocation-size-too-big"),
    ("allocator is out of memory", "out-of-memory"),
    ("out of memory", "out-of-memory"),
    ("calloc parameters overflow", "calloc-overflow"),
    ("invalid alignment requested", "invalid-allocation-alignment"),
];

const SIGNALS: [&str; 8] = ["SEGV", "BUS", "FPE", "ILL", "ABRT", "TRAP", "UNKNOWN", "stack-overflow"];

pub(super) fn findings(report: &Report) -> Vec<Finding> {
    if report.title.starts_with("detected memory leaks") {
        return leaks(report);
    }
    let word = report.title.split([' ', ':']).next().unwrap_or_default();
    let wordy = WORDY_TITLES.iter().find(|(title, _)| report.title.starts_with(title));
    let finding = match wordy {
        _ if SIGNALS.contains(&word) => crash(report, word),
        Some((_, kind)) => memory(report, kind),
        None if report.tool == Sanitizer::Thread => threads(report),
        None => memory(report, word),
    };
    vec![completed(finding, &report.sections)]
}

fn completed(mut finding: Finding, sections: &[Section]) -> Finding {
    finding.raw = sections.iter().map(|section| section.raw.as_str()).collect();
    // An access whose stack TSan could not restore is still worth naming.
    let shown =
        sections.iter().filter(|section| !section.frames.is_empty() || access(section.heading).is_some());
    for section in shown.filter(|section| !section.heading.starts_with("As if synchronized")) {
        let (role, label) = part(section.heading).unwrap_or_else(|| match finding.stacks.is_empty() {
            true => (Role::Access, "here".into()),
            false => (Role::Context, clause(section.heading)),
        });
        finding.stacks.push(Stack { label, role, frames: section.frames.clone() });
    }
    finding
}

/// The role and label of the stack under a heading that we know.
fn part(heading: &str) -> Option<(Role, String)> {
    let has = |words| heading.contains(words);
    Some(if let Some(Access { verb, earlier, .. }) = access(heading) {
        let when = if earlier { "earlier " } else { "" };
        (Role::Access, format!("{when}{verb} by {}{}", thread(heading), locks_held(heading)))
    } else if heading.starts_with("freed by") {
        (Role::Free, "freed here".into())
    } else if has("allocated by") || has("allocated from") {
        (Role::Allocation, "allocated here".into())
    } else if has("is located in stack of") {
        (Role::Origin, "the local belongs to".into())
    } else if heading.starts_with("Thread T") && has(" created by ") {
        (Role::Context, format!("thread {} started here", number_after(heading, "Thread T")?))
    } else if heading.starts_with("Mutex ") && has("acquired") {
        let label = clause(heading).replace("thread T", "thread ");
        (if has("previously") { Role::Context } else { Role::Access }, label)
    } else if heading.starts_with("Mutex ") && has("created at") {
        (Role::Context, format!("mutex M{} made here", number_after(heading, "Mutex M")?))
    } else {
        return None;
    })
}

fn thread(heading: &str) -> String {
    match number_after(heading, "thread T") {
        Some(0) | None => "the main thread".into(),
        Some(number) => format!("thread {number}"),
    }
}

/// From the end of TSan's "Write of size 4 at 0x10 by thread T1 (mutexes: write M0, read M1):". ASan's headings,
/// which say nothing of locks, have no colon.
fn locks_held(heading: &str) -> String {
    let listed = heading.split_once("(mutexes: ").map_or("", |(_, list)| list);
    let name = |lock: &str| {
        let purpose = if lock.trim_start().starts_with("read") { " for reading" } else { "" };
        Some(format!("M{}{purpose}", number_after(lock, " M")?))
    };
    match &listed.split(',').filter_map(name).collect::<Vec<_>>()[..] {
        _ if !heading.ends_with(':') => String::new(),
        [] => ", holding no lock".into(),
        [only] => format!(", holding the lock {only}"),
        several => format!(", holding the locks {}", several.join(" and ")),
    }
}

/// A heading such as "READ of size 4 at ..." or "Previous atomic write of size 8 at ...".
struct Access {
    verb: String,
    size: Option<u64>,
    earlier: bool,
}

fn access(heading: &str) -> Option<Access> {
    let words = heading.split_once(" of size ")?.0.to_lowercase();
    let verb = words.strip_prefix("previous ").unwrap_or(&words);
    ["read", "write"].contains(&verb.strip_prefix("atomic ").unwrap_or(verb)).then(|| Access {
        verb: verb.into(),
        size: number_after(heading, " of size "),
        earlier: verb.len() < words.len(),
    })
}

fn crash(report: &Report, kind: &str) -> Finding {
    let says = |words| report.headings().any(|heading| heading.contains(words));
    let verb = if says("caused by a WRITE") { "write" } else { "read" };
    let message = match kind {
        "stack-overflow" => "the stack overflowed".into(),
        "SEGV" if says("points to the zero page") => format!("{verb} through a null pointer"),
        "SEGV" if says("The signal is caused by") => format!("{verb} at an invalid address"),
        "UNKNOWN" => "the process got a fatal signal".into(),
        _ => format!("the process got SIG{kind}"),
    };
    Finding::new(Category::Crash, kind, message)
}

fn memory(report: &Report, kind: &str) -> Finding {
    let place = match kind {
        "stack-use-after-return" => Some("in a local of a function that has returned".into()),
        "stack-use-after-scope" => Some("in a local that is out of scope".into()),
        "stack-buffer-overflow" | "stack-buffer-underflow" => Some("outside a local variable".into()),
        "dynamic-stack-buffer-overflow" => Some("outside memory from alloca".into()),
        "global-buffer-overflow" => Some("outside a global variable".into()),
        "use-after-poison" => {
            Some("in memory that its allocator has not handed out, or has taken back".into())
        }
        _ => heap_position(report),
    };
    let message = match (kind, report.headings().find_map(access)) {
        ("double-free", _) => "a block is freed twice".into(),
        ("bad-free", _) => "a pointer is freed that the allocator did not return".into(),
        ("allocation-size-too-big", _) => "an allocation is larger than the allocator supports".into(),
        ("out-of-memory", _) => "the allocator ran out of memory".into(),
        _ if kind.ends_with("-param-overlap") => "source and destination overlap".into(),
        (_, Some(Access { verb, size, .. })) => {
            let place = place.unwrap_or_else(|| "in memory that may not be used".into());
            format!("{} {place}", messages::access(&verb, size))
        }
        (_, None) => clause(report.title),
    };
    Finding::new(Category::Memory, kind, message)
}

/// From "0x10 is located 0 bytes after 8-byte region".
fn heap_position(report: &Report) -> Option<String> {
    let located = report.headings().find_map(|heading| heading.split_once(" is located "))?.1;
    let (relation, size) = located.split_once("-byte region")?.0.rsplit_once(' ')?;
    let freed = report.headings().any(|heading| heading.starts_with("freed by"));
    messages::position(relation, size.parse().ok()?, freed)
}

fn threads(report: &Report) -> Finding {
    let kind = report.title.split(" (").next().unwrap_or_default();
    let mut accesses = report.headings().filter_map(access);
    let first = accesses.next().map_or("access".into(), |first| messages::access(&first.verb, first.size));
    let earlier = accesses.next().map(|earlier| earlier.verb);
    let (category, message, help) = if kind.starts_with("data race") {
        (Category::Race, messages::race(&first, earlier.as_deref()), Some(messages::RACE_HELP))
    } else if kind.starts_with("heap-use-after-free") {
        (Category::Memory, format!("{first} in a freed block"), None)
    } else if kind.starts_with("lock-order-inversion") {
        (Category::Threading, messages::LOCK_ORDER.into(), Some(messages::LOCK_ORDER_HELP))
    } else if ["mutex", "thread", "signal"].iter().any(|word| kind.contains(word)) {
        (Category::Threading, clause(report.title), None)
    } else {
        (Category::Other, clause(report.title), None)
    };
    Finding { help: help.map(Into::into), ..Finding::new(category, kind, message) }
}

/// The sanitizer's stack skips or stops at code without frame pointers, so our runtime adds its own for the
/// blocks that may be lost. This is the one that agrees best, from the allocator's caller on.
fn whole_stack<'a>(report: &'a Report, leak: &Section, size: Option<u64>) -> Option<WholeStack<'a>> {
    let caller = leak.frames.get(1).filter(|frame| frame.address.is_some())?;
    let ours = report.sections.iter().filter(|section| section.heading.starts_with("Whole stack of"));
    let candidates = ours.filter_map(|section| {
        let frames = &section.frames[section.frames.iter().position(|frame| frame == caller)?..];
        let shared = leak.frames.iter().filter(|frame| frames.contains(frame)).count();
        let in_cycle = section.heading.contains("that a cycle holds");
        let agreement = (shared, number_after(section.heading, "block of ") == size, in_cycle);
        Some((agreement, WholeStack { frames, in_cycle }))
    });
    candidates.max_by_key(|(agreement, _)| *agreement).map(|(_, whole)| whole)
}

struct WholeStack<'a> {
    frames: &'a [Frame],
    /// Whether no direct leak leads to the block.
    in_cycle: bool,
}

fn leaks(report: &Report) -> Vec<Finding> {
    let (mut direct, mut held, mut cycles) = (vec![], vec![], vec![]);
    for section in &report.sections {
        let kind = match section.heading.split_once(" leak of ") {
            Some(("Direct", _)) => "direct leak",
            Some(("Indirect", _)) => "indirect leak",
            _ => continue,
        };
        let count = |marker| number_after(section.heading, marker).unwrap_or_default();
        let message = messages::leaked(count(" leak of "), count(" in "));
        let mut leak = completed(Finding::new(Category::Leak, kind, message), std::slice::from_ref(section));
        let whole = whole_stack(report, section, count(" leak of ").checked_div(count(" in ")));
        if let (Some(stack), Some(whole)) = (leak.stacks.first_mut(), &whole) {
            stack.frames.splice(1.., whole.frames.iter().cloned());
        }
        match whole {
            _ if kind == "direct leak" => direct.push(leak),
            Some(WholeStack { in_cycle: true, .. }) => cycles.push(leak),
            _ => held.push(leak),
        }
    }
    let mut found = messages::fold_leaks(direct, held);
    found.append(&mut cycles);
    if found.is_empty() {
        // Cut short before its first entry.
        return vec![completed(Finding::new(Category::Leak, "leak", "memory leaked"), &report.sections)];
    }
    found
}
