//! One line on the cause that a kind of finding usually has in D.

use crate::checker::HIDDEN_REFERENCE;
use crate::model::finding::{Category, Finding, Frame, Owner, Role, Stack};

const ADD_RANGE: &str = "the collector freed this while it was in use; if its only reference is in `malloc`ed \
                         memory, register that memory with `GC.addRange`";
const C_STRING: &str = "`toStringz` makes a GC copy, which C's pointer does not keep alive; store that pointer in a D \
                        field for as long as C uses it, or give C a copy from `strdup`";
const CLOSURE: &str = "this block holds the variables that a delegate captures; keep the delegate in a D variable for \
                       as long as it may be called, or pin its `.ptr` with `GC.addRoot`";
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
    if finding.kind == HIDDEN_REFERENCE {
        if is_allocated_by(finding, &["std.string.toStringz", "std.utf.toUTF"]) {
            return Some(C_STRING);
        }
        if is_allocated_by(finding, &["__wrap__d_allocmemory"]) {
            return Some(CLOSURE);
        }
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

/// Whether a library function that starts with one of `prefixes` made the block, for the user's innermost call.
fn is_allocated_by(finding: &Finding, prefixes: &[&str]) -> bool {
    let allocations = finding.stacks.iter().filter(|stack| stack.role == Role::Allocation);
    let frames = allocations.flat_map(|stack| &stack.frames).take_while(|frame| frame.owner != Owner::User);
    let mut names = frames.filter_map(|frame| frame.function.as_deref());
    names.any(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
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
