//! One line on the cause that a kind of finding usually has in D.

use crate::model::finding::{Category, Finding, Frame, Role, Stack};

const ADD_RANGE: &str = "the collector freed this while it was in use; if its only reference is in `malloc`ed \
                         memory, register that memory with `GC.addRange`";
const ESCAPED: &str = "a reference to a local outlived it; look for a `scope` delegate, or a slice of a static \
                       array, that was stored or returned";
const FINALIZER: &str = "the collector finalizes garbage in no order, so a destructor that it runs must not use \
                         other GC memory";
const RELEASED: &str = "one thread releases this while another may still use it; join that thread, or wait for it, \
                        first";
const CYCLE: &str =
    "these blocks refer to each other, and nothing else to them; break the cycle, or free them all";
const LEAK: &str = "release it on every path, for instance with `scope (exit)` or in a destructor";
const UNSET: &str = "D initializes everything except `= void` variables and memory from `malloc` or \
                     `uninitializedArray`";

/// Advice for what the stacks show, or else the checker's own. None where no one cause is likely.
pub(crate) fn help(finding: &Finding) -> Option<&str> {
    if finding.category == Category::Race && finding.sides().any(is_release) {
        return Some(RELEASED);
    }
    finding.help.as_deref().or(match finding.category {
        Category::Memory if uses_collected_block(finding) => {
            Some(if finding.stacks.first().is_some_and(is_in_finalizer) { FINALIZER } else { ADD_RANGE })
        }
        Category::Memory if finding.kind.starts_with("stack-use-after") => Some(ESCAPED),
        Category::Leak if finding.kind == "indirect leak" => Some(CYCLE),
        Category::Leak => Some(LEAK),
        Category::Uninitialized => Some(UNSET),
        _ => None,
    })
}

/// An access beside a collected block is an overflow of its neighbour, and has another cause.
fn uses_collected_block(finding: &Finding) -> bool {
    finding.stacks.iter().any(|stack| stack.role == Role::Free && stack.label.contains("collect"))
        && !["past the end of", " before a "].iter().any(|words| finding.message.contains(words))
}

fn is_in_finalizer(stack: &Stack) -> bool {
    names(&stack.frames).any(|name| name.contains("rt_finalizeFromGC"))
}

/// Whether the access is the end of a block, a descriptor or a lock, which no lock around it would put right.
fn is_release(access: &Stack) -> bool {
    const RELEASES: [&str; 5] = ["free", "munmap", "close", "pthread_mutex_destroy", "pthread_cond_destroy"];
    let mut innermost = names(&access.frames).take(1);
    innermost.any(|name| RELEASES.contains(&name.trim_start_matches('_').trim_start_matches("interceptor_")))
}

fn names(frames: &[Frame]) -> impl Iterator<Item = &str> {
    frames.iter().filter_map(|frame| frame.function.as_deref())
}
