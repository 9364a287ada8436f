//! Says what a Valgrind record means: its category and message, and the part each stack plays.

use super::record::{Record, XmlSection};
use crate::checker::messages::{self, clause, number_after};
use crate::model::finding::{Category, Finding, Role, Stack};

const ORIGINS_HELP: &str = "run again with --track-origins to see where the value came from";
const ATOMIC_HELP: &str = "this rests on atomics that were not compiled with the tests, which Valgrind takes for \
                           plain accesses; `dub-sanitize thread` can tell whether it is a race";

pub(super) fn finding(record: Record) -> Finding {
    let mut finding = if record.is_signal { crash(&record) } else { error(&record) };
    for (index, section) in record.sections.into_iter().enumerate() {
        if !section.frames.is_empty() {
            let (role, label) = match index {
                0 => first_part(finding.category, &section.heading),
                _ => later_part(&section.heading),
            };
            finding.stacks.push(Stack { label, role, frames: section.frames });
        }
    }
    finding
}

fn crash(record: &Record) -> Finding {
    let signal = record.field("signame").unwrap_or("a fatal signal");
    let cause = record.field("event").map(|event| format!(": {}", clause(event))).unwrap_or_default();
    Finding::new(Category::Crash, signal, format!("the process got {signal}{cause}"))
}

fn error(record: &Record) -> Finding {
    let kind = record.field("kind").unwrap_or("unknown");
    let what = record.headings().next().unwrap_or("Valgrind's report was cut short");
    let category = category(kind, what);
    let message = match kind {
        "InvalidRead" | "InvalidWrite" => {
            let place = record.headings().find_map(place).unwrap_or_else(|| "at an invalid address".into());
            format!("{} {place}", access(what))
        }
        "InvalidFree" if record.headings().any(is_freed_block) => "a block is freed twice".into(),
        "InvalidFree" => "a pointer is freed that the allocator did not return".into(),
        "Overlap" => "source and destination overlap".into(),
        "UninitCondition" => "a branch depends on an uninitialized value".into(),
        "UninitValue" => "an uninitialized value is used".into(),
        "LockOrder" => messages::LOCK_ORDER.into(),
        _ if category == Category::Race => messages::race(
            &access(what),
            record.headings().find(|heading| is_earlier_access(heading)).map(verb),
        ),
        _ if category == Category::Leak => {
            let count = |name| record.field(name).and_then(|text| number_after(text, "")).unwrap_or_default();
            messages::leaked(count("leakedbytes"), count("leakedblocks"))
        }
        _ => clause(without_details(what)),
    };
    let help = match category {
        Category::Uninitialized if !record.headings().any(is_origin) => Some(ORIGINS_HELP),
        Category::Race if record.sections.iter().any(is_atomic_access) => Some(ATOMIC_HELP),
        Category::Race => Some(messages::RACE_HELP),
        Category::Threading if kind == "LockOrder" => Some(messages::LOCK_ORDER_HELP),
        _ => None,
    };
    Finding { help: help.map(Into::into), ..Finding::new(category, kind, message) }
}

fn category(kind: &str, what: &str) -> Category {
    match kind {
        "Race" | "ConflictingAccess" => Category::Race,
        "UninitCondition" | "UninitValue" => Category::Uninitialized,
        "SyscallParam" | "ClientCheck" if what.contains("ninitialised") => Category::Uninitialized,
        "SyscallParam"
        | "ClientCheck"
        | "CoreMemError"
        | "InvalidRead"
        | "InvalidWrite"
        | "InvalidFree"
        | "InvalidJump"
        | "InvalidMemPool"
        | "MismatchedFree"
        | "Overlap"
        | "FishyValue"
        | "InvalidAlignment"
        | "InvalidSize"
        | "InvalidSizeAndAlignment"
        | "MismatchedAllocateDeallocateSize"
        | "MismatchedAllocateDeallocateAlignment" => Category::Memory,
        "LockOrder" | "UnlockUnlocked" | "UnlockForeign" | "UnlockBogus" | "PthAPIerror" | "Misc"
        | "Dubious" | "MutexErr" | "CondErr" | "CondDestrErr" | "CondRaceErr" | "CondWaitErr"
        | "SemaphoreErr" | "BarrierErr" | "RwlockErr" | "HoldtimeErr" | "GenericErr" | "InvalidThreadId" => {
            Category::Threading
        }
        _ if kind.starts_with("Leak_") => Category::Leak,
        _ => Category::Other,
    }
}

/// Drops helgrind's "Thread #2:" and DRD's ": mutex 0x10, recursion count 0, owner 1".
fn without_details(what: &str) -> &str {
    let what = match what.strip_prefix("Thread #") {
        Some(rest) => rest.split_once(' ').map_or(rest, |(_, rest)| rest),
        None => what,
    };
    let details = what
        .rsplit_once(": ")
        .filter(|(_, rest)| rest.split(' ').nth(1).is_some_and(|word| word.starts_with("0x")));
    details.map_or(what, |(before, _)| before)
}

fn first_part(category: Category, heading: &str) -> (Role, String) {
    match category {
        Category::Leak => (Role::Allocation, "allocated here".into()),
        Category::Race => (Role::Access, by_thread(heading)),
        _ if heading.starts_with("Invalid read") || heading.starts_with("Invalid write") => {
            (Role::Access, format!("{} here", verb(heading)))
        }
        _ => (Role::Access, "here".into()),
    }
}

fn later_part(heading: &str) -> (Role, String) {
    let (role, label) = match heading {
        _ if is_earlier_access(heading) => return (Role::Access, format!("earlier {}", by_thread(heading))),
        _ if is_origin(heading) => return (Role::Origin, clause(heading)),
        _ if is_freed_block(heading) => (Role::Free, "freed here"),
        _ if heading.contains("alloc'd") || heading == "allocation_context" => {
            (Role::Allocation, "allocated here")
        }
        _ if heading.contains("was first observed") || heading == "first_observed_at" => {
            (Role::Context, "first used here")
        }
        // DRD does not record the other access, only the two synchronizing calls around it.
        "other_segment_start" => (Role::Context, "the other access comes after"),
        "other_segment_end" => (Role::Context, "the other access comes before"),
        _ => return (Role::Context, clause(heading)),
    };
    (role, label.into())
}

fn is_earlier_access(heading: &str) -> bool {
    heading.starts_with("This conflicts with")
}

/// `core.atomic` is either called, or inlined under its plain name.
fn is_atomic_access(section: &XmlSection) -> bool {
    let innermost = section.frames.first();
    let symbol = innermost.and_then(|frame| frame.symbol.as_deref()).unwrap_or_default();
    let file = innermost.and_then(|frame| frame.file.as_deref());
    ["_D4core6atomic", "_D4core8internal6atomic"].iter().any(|module| symbol.starts_with(module))
        || file
            .is_some_and(|file| file.ends_with("core/atomic.d") || file.ends_with("core/internal/atomic.d"))
}

fn is_origin(heading: &str) -> bool {
    heading.starts_with("Uninitialised value was created")
}

fn is_freed_block(heading: &str) -> bool {
    heading.contains(" of size ") && heading.ends_with(" free'd")
}

fn verb(heading: &str) -> &'static str {
    if heading.contains(" write ") || heading.contains(" store ") { "write" } else { "read" }
}

fn access(heading: &str) -> String {
    messages::access(verb(heading), number_after(heading, " size "))
}

fn by_thread(heading: &str) -> String {
    match number_after(heading, "by thread #").or_else(|| number_after(heading, "by thread ")) {
        Some(1) => format!("{} by the main thread", verb(heading)),
        Some(number) => format!("{} by thread {number}", verb(heading)),
        None => verb(heading).into(),
    }
}

/// From "Address 0x10 is 0 bytes after a block of size 8 alloc'd".
fn place(heading: &str) -> Option<String> {
    let (address, relation) = heading.strip_prefix("Address ")?.split_once(" is ")?;
    if u64::from_str_radix(address.strip_prefix("0x")?, 16).ok()? < 4096 {
        return Some("through a null pointer".into());
    }
    if relation.starts_with("on thread") {
        return Some("in a part of the stack that is not in use".into());
    }
    messages::position(relation, number_after(relation, " of size ")?, is_freed_block(heading))
}
