//! Words the findings in which a program breaks a rule of the garbage collector: it hides a reference, it does in a
//! finalizer what it may not, or it allocates on a thread that the collector does not know.

use super::heap::{Sign, relabel};
use crate::model::finding::{Finding, Role};

pub(crate) const HIDDEN_REFERENCE: &str = "hidden-reference";

const CONDEMNED: Sign =
    Sign { words: "freed by a trial collection", role: Role::Free, function: "dubsan_condemn" };

/// The label of the stack that made an object whose finalizer is at fault.
const FINALIZED_OBJECT: &str = "the finalized object was made here";

/// How the runtime's label starts for the stack that made the memory with the hidden reference.
const ONLY_REFERENCE: &str = "the only reference lay ";

/// The words that follow `ONLY_REFERENCE`, and the remedy for each place.
const HIDEOUTS: [(&str, &str); 4] = [
    (
        "in malloc memory",
        "the collector does not scan `malloc` memory; register that memory with `GC.addRange`, or the block with \
         `GC.addRoot`, for as long as the reference is there",
    ),
    (
        "in an unscanned block",
        "the collector does not scan arrays of integers or bytes, or other `NO_SCAN` memory; keep the reference in a \
         pointer type, a `void[]`, or memory from `GC.malloc` without `NO_SCAN`",
    ),
    (
        "at an unaligned offset",
        "the collector sees only pointers that are aligned to their size; remove the `align` that packs this one, or \
         align its storage as `void*` is",
    ),
    (
        "under a tag",
        "the collector does not see a pointer whose high bits are set; put the tag in the low bits, or keep a plain \
         reference too",
    ),
];

const NO_HIDEOUT: &str = "no reference to the block lay where the collector looks; if C keeps it, or it is stored as an \
                          integer, keep it in a D variable too, or pin it with `GC.addRoot`";

/// A rule whose breach the runtime reports as a bad access to the block concerned.
struct Breach {
    sign: Sign,
    kind: &'static str,
    message: &'static str,
    here: &'static str,
    /// The label of the block's allocation, unless that is the same stack.
    block: Option<&'static str>,
    help: &'static str,
}

const BREACHES: [Breach; 3] = [
    Breach {
        sign: Sign {
            words: "A finalizer calls the collector",
            role: Role::Access,
            function: "dubsan_finalizer_allocates",
        },
        kind: "finalizer-allocates",
        message: "a destructor uses the GC during a collection",
        here: "uses the GC here",
        block: Some(FINALIZED_OBJECT),
        help: "a destructor that the collector runs may not allocate, append or collect; skip that work if \
               `GC.inFinalizer`, or move it to a method that the owner calls",
    },
    Breach {
        sign: Sign { words: "A finalizer throws", role: Role::Access, function: "dubsan_finalizer_throws" },
        kind: "finalizer-throws",
        message: "a destructor throws during a collection",
        here: "collected here",
        block: Some(FINALIZED_OBJECT),
        help: "nothing can catch what a destructor throws when the collector runs it; the test's output says what it \
               was",
    },
    Breach {
        sign: Sign {
            words: "A thread that is not attached",
            role: Role::Access,
            function: "dubsan_unattached_thread",
        },
        kind: "unattached-thread",
        message: "a thread that the collector does not know allocates GC memory",
        here: "allocated here",
        block: None,
        help: "the collector neither stops nor scans this thread; call `thread_attachThis` before it allocates, and \
               `thread_detachThis` before it ends",
    },
];

const USES_GARBAGE: &str = "the collector frees garbage in no order, so a destructor that it runs must not use other GC \
                            memory; skip that work if `GC.inFinalizer`";

/// Returns whether `finding` is of one of these kinds, and has been reworded.
pub(super) fn reword(finding: &mut Finding) -> bool {
    if let Some(breach) = BREACHES.iter().find(|breach| breach.sign.is_in(finding)) {
        finding.stacks.retain(|stack| stack.role != Role::Allocation || breach.block.is_some());
        relabel(finding, Role::Access, breach.here);
        relabel(finding, Role::Allocation, breach.block.unwrap_or_default());
        if breach.kind == "finalizer-throws" {
            // The collection is ours, so only the object says where the defect is.
            finding.stacks.retain(|stack| stack.role == Role::Allocation);
        }
        set(finding, breach.kind, breach.message.into(), breach.help);
        return true;
    }
    // An access beside such a block is an overflow, and has another cause.
    let Some((access, block)) = access_inside_block(&finding.message) else { return false };
    if take_origin(finding, FINALIZED_OBJECT).is_some() {
        let message = format!("{access} by a destructor, in a GC {block} that dies in the same collection");
        set(finding, "finalizer-uses-garbage", message, USES_GARBAGE);
    } else if CONDEMNED.is_in(finding) {
        let place = take_origin(finding, ONLY_REFERENCE).unwrap_or_default();
        let help = HIDEOUTS.iter().find(|(words, _)| place.starts_with(words)).map_or(NO_HIDEOUT, |it| it.1);
        relabel(finding, Role::Free, "unreachable after this call");
        let message = format!("{access} in a GC {block} that a collection could have freed");
        set(finding, HIDDEN_REFERENCE, message, help);
    } else {
        return false;
    }
    true
}

fn set(finding: &mut Finding, kind: &str, message: String, help: &str) {
    (finding.kind, finding.message, finding.help) = (kind.into(), message, Some(help.into()));
}

/// "read of 4 bytes" and "block of 8 bytes", from a message about an access at some offset of a block.
fn access_inside_block(message: &str) -> Option<(String, String)> {
    if let Some((access, place)) = message.split_once(" at offset ") {
        return Some((access.into(), place[place.find("block of ")?..].into()));
    }
    let is_beside = message.contains("block of ");
    (!is_beside).then(|| ("use".into(), "block".into()))
}

/// Has the stack whose label starts with `words` shown in the source, and returns the rest of its label.
fn take_origin(finding: &mut Finding, words: &str) -> Option<String> {
    let stack = finding.stacks.iter_mut().find(|stack| stack.label.starts_with(words))?;
    stack.role = Role::Origin;
    Some(stack.label[words.len()..].into())
}
