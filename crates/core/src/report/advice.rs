//! One line on the cause that a kind of finding usually has in D.

use crate::finding::{Category, Finding, Role};

const ADD_RANGE: &str = "the collector freed this while it was in use; if its only reference is in `malloc`ed \
                         memory, register that memory with `GC.addRange`";
const ESCAPED: &str = "a reference to a local outlived it; look for a `scope` delegate, or a slice of a static \
                       array, that was stored or returned";
const GLOBAL: &str = "`__gshared` and `shared` add no locking; guard every access with one `synchronized` lock, \
                      or use `core.atomic`";
const RACE: &str = "nothing orders these accesses; guard both with one lock, or use `core.atomic`";
const LEAK: &str = "free it on every path, for instance with `scope (exit)` or in a destructor";
const UNSET: &str = "D initializes everything except `= void` variables and memory from `malloc` or \
                     `uninitializedArray`";

/// The checker's own advice if it has any, or else ours.
pub fn help(finding: &Finding) -> Option<&str> {
    finding.help.as_deref().or(match finding.category {
        Category::Memory if was_collected(finding) => Some(ADD_RANGE),
        Category::Memory if finding.kind.starts_with("stack-use-after") => Some(ESCAPED),
        Category::Race if finding.message.contains("global") => Some(GLOBAL),
        Category::Race => Some(RACE),
        Category::Leak => Some(LEAK),
        Category::Uninitialized => Some(UNSET),
        _ => None,
    })
}

fn was_collected(finding: &Finding) -> bool {
    finding.stacks.iter().any(|stack| stack.role == Role::Free && stack.label.contains("collect"))
}
