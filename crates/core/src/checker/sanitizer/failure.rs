//! Tells a sanitizer's own failures from a program's defects and from its limits, which it words alike.

use super::report;

/// A sanitizer that does not check pointers given to `free` takes a wild one for a large block's.
const BAD_FREE: &str = "CHECK failed: sanitizer_allocator_secondary.h";

/// The warning that comes with the null from a `malloc` that cannot succeed.
const REFUSED_ALLOCATION: &str = "Sanitizer failed to allocate";

const DEEP_BINDING: &str = "RTLD_DEEPBIND flag";

/// As on arm64 kernels with 16 KiB pages, whose addresses may have 47 bits.
const OTHER_ADDRESS_SPACE: &str = "unsupported VMA range";

/// `text` as it would read had the sanitizer blamed the right party.
pub(super) fn corrected(text: &str) -> String {
    let is_refusal = |line: &&str| line.contains("WARNING: ") && line.contains(REFUSED_ALLOCATION);
    let correct = |line| match str::contains(line, BAD_FREE) {
        true => "ERROR: AddressSanitizer: attempting free on address which was not malloc()-ed",
        false => line,
    };
    text.lines().filter(|line| !is_refusal(line)).flat_map(|line| [correct(line), "\n"]).collect()
}

/// Why the sanitizer gave up, if `text` says that it did.
pub(super) fn breakdown(text: &str) -> Option<String> {
    if text.contains(DEEP_BINDING) {
        return Some(format!("no sanitizer can run a program that gives `dlopen` the {DEEP_BINDING}"));
    }
    report::fatal(&corrected(text))
}

/// What to do about a `breakdown` that is a limit of the sanitizers', and that no reinstalling would mend.
pub(super) fn workaround(breakdown: &str) -> Option<&'static str> {
    if breakdown.contains(OTHER_ADDRESS_SPACE) {
        return Some(
            "this sanitizer does not know this kernel's size of address space; use dub-valgrind, a newer \
             sanitizer library, or a kernel with 48-bit addresses",
        );
    }
    breakdown
        .contains(DEEP_BINDING)
        .then_some("leave that flag out in tests, skip the test, or use dub-valgrind")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_allocation_is_no_failure_but_running_out_of_its_own_memory_is() {
        assert_eq!(
            breakdown("==7==WARNING: AddressSanitizer failed to allocate 0x7fffffffffffffff bytes"),
            None
        );
        assert!(
            breakdown("==7==ERROR: AddressSanitizer failed to allocate 0x1000 bytes of FakeStack").is_some()
        );
    }
}
