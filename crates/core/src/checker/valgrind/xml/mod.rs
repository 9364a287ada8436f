//! Reads the XML of memcheck, helgrind and DRD, one record at a time.

mod describe;
mod record;
#[cfg(test)]
mod tests;

use crate::checker::messages;
use crate::model::finding::Finding;
use record::Record;

/// Every finding in `text`, which may start between two elements of a document and may be cut short.
/// Blocks that are only "possibly lost" or "still reachable" are not findings. Nor is a `realloc` to size 0,
/// with which druntime frees memory whenever a thread starts.
pub(super) fn parse(text: &str) -> Vec<Finding> {
    let (mut findings, mut direct, mut indirect) = (vec![], vec![], vec![]);
    for xml in records(text) {
        let record = Record::read(xml);
        let list = match record.field("kind") {
            Some("Leak_PossiblyLost" | "Leak_StillReachable" | "ReallocSizeZero") => continue,
            Some("Leak_DefinitelyLost") => &mut direct,
            Some("Leak_IndirectlyLost") => &mut indirect,
            _ if is_daemon_at_exit(&record) => continue,
            _ => &mut findings,
        };
        list.push(Finding { raw: format!("{}\n", xml.trim_end()), ..describe::finding(record) });
    }
    findings.extend(messages::fold_leaks(direct, indirect));
    findings
}

/// helgrind takes the end of the process for each thread's own, and objects if one is in the midst of holding a lock.
fn is_daemon_at_exit(record: &Record) -> bool {
    let mut frames = record.sections.iter().take(1).flat_map(|section| &section.frames);
    record.headings().any(|heading| heading.contains("Exiting thread still holds"))
        && frames.any(|frame| frame.symbol.as_deref() == Some("thread_entryPoint"))
}

/// What Valgrind says when a program needs more than it has room for, and what we say.
const LIMITS: [(&str, &str); 2] = [
    (
        "VG_N_SEGMENTS is too low",
        "Valgrind is at its limit of some 30,000 memory mappings (VG_N_SEGMENTS), of which each live fiber takes two",
    ),
    (
        "Max number of threads is too low",
        "Valgrind is at its limit of live threads, which --valgrind-arg=--max-threads=N raises",
    ),
];

/// Whether `words`, from [`fatal`], tell of a limit, which another Valgrind would have too.
pub(super) fn is_limit(words: &str) -> bool {
    LIMITS.iter().any(|(_, limit)| *limit == words)
}

/// The line in which Valgrind says that it has itself failed, so that what ran was not checked.
/// It writes these as plain text, mostly to its log or standard error: pass that text too.
pub(super) fn fatal(text: &str) -> Option<String> {
    if let Some((_, limit)) = LIMITS.iter().find(|(sign, _)| text.contains(sign)) {
        return Some((*limit).into());
    }
    const SPEAKERS: [&str; 6] = ["valgrind:", "Valgrind:", "Memcheck:", "Helgrind:", "drd:", "vex"];
    const SIGNS: [&str; 10] = [
        "impossible' happened",
        "Assertion '",
        "unhandled instruction",
        "Unrecognised instruction",
        "debuginfo reader",
        "I can't recover",
        "Fatal error",
        "FATAL",
        "failed to start tool",
        "Unknown option",
    ];
    let lines = text.lines().map(|line| match line.get(..2) {
        Some(fence @ ("==" | "--")) => line[2..].split_once(fence).map_or(line, |(_, rest)| rest).trim(),
        _ => line.trim(),
    });
    let failed = |line: &&str| {
        let spoken = SPEAKERS.iter().any(|name| line.starts_with(name));
        (spoken && SIGNS.iter().any(|sign| line.contains(sign)))
            || line.starts_with("Valgrind's memory management: out of memory")
            || line.starts_with("VALGRIND INTERNAL ERROR")
    };
    lines.into_iter().find(failed).map(Into::into)
}

/// The text of each `<error>` and `<fatal_signal>`. They are found by their tags alone, so that damage
/// in one, or in the text between two, costs no other.
fn records(text: &str) -> impl Iterator<Item = &str> {
    const TAGS: [(&str, &str); 2] = [("<error>", "</error>"), ("<fatal_signal>", "</fatal_signal>")];
    let mut starts = text
        .match_indices('<')
        .filter_map(|(at, _)| Some((at, TAGS.iter().find(|(open, _)| text[at..].starts_with(open))?.1)))
        .peekable();
    std::iter::from_fn(move || {
        let (start, close) = starts.next()?;
        let rest = &text[start..starts.peek().map_or(text.len(), |(next, _)| *next)];
        Some(rest.find(close).map_or(rest, |end| &rest[..end + close.len()]))
    })
}
