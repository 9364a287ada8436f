//! Which of the user's `*SAN_OPTIONS` apply. Dozens of them can hide a finding, and each release adds more,
//! so only those known to be harmless do.

/// The runtimes also read each other's variables for the options that they share.
pub(super) const VARIABLES: [&str; 4] = ["ASAN_OPTIONS", "LSAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS"];

/// Harmless at any value: they are off by default, or do not bear on what is found.
const HARMLESS: &[&str] = &[
    "allocator_may_return_null",
    "allocator_release_to_os_interval_ms",
    "atexit",
    "check_initialization_order",
    "detect_invalid_pointer_pairs",
    "detect_odr_violation",
    "disable_coredump",
    "dump_instruction_bytes",
    "dump_registers",
    "external_symbolizer_path",
    "fast_unwind_on_fatal",
    "fast_unwind_on_malloc",
    "free_fill_byte",
    "hard_rss_limit_mb",
    "malloc_fill_byte",
    "max_allocation_size_mb",
    "max_free_fill_size",
    "max_malloc_fill_size",
    "print_legend",
    "print_stats",
    "print_suppressions",
    "protect_shadow_gap",
    "report_objects",
    "second_deadlock_stack",
    "soft_rss_limit_mb",
    "strict_init_order",
    "strict_string_checks",
    "verbosity",
    "verify_asan_link_order",
];

/// Harmless from this value up.
const HARMLESS_FROM: &[(&str, u64)] = &[
    ("detect_leaks", 1),
    ("detect_stack_use_after_return", 1),
    ("history_size", 2),
    ("malloc_context_size", 2),
    ("max_redzone", 2048),
    ("quarantine_size_mb", 256),
    ("redzone", 16),
];

/// Splits the value of a variable into the options to keep and those to drop.
pub(super) fn sift(value: &str) -> (Vec<String>, Vec<String>) {
    let mut quote = None;
    let separates = |c: char| {
        match quote {
            Some(open) if c == open => quote = None,
            None if c == '"' || c == '\'' => quote = Some(c),
            _ => {}
        }
        quote.is_none() && (c.is_whitespace() || c == ',' || c == ':')
    };
    value
        .split(separates)
        .filter(|option| !option.is_empty())
        .map(str::to_owned)
        .partition(|option| is_harmless(option))
}

fn is_harmless(option: &str) -> bool {
    let Some((name, value)) = option.split_once('=') else { return false };
    // The runtime sees a quote only at the start of a value; anywhere else, more options could hide behind it.
    let is_one_value = match value.chars().next() {
        Some(quote @ ('"' | '\'')) => value[1..].find(quote) == value.len().checked_sub(2) && value.len() > 1,
        _ => !value.contains(['"', '\'']),
    };
    let large_enough =
        |&(known, least): &(&str, u64)| known == name && value.parse().is_ok_and(|n: u64| n >= least);
    is_one_value && (HARMLESS.contains(&name) || HARMLESS_FROM.iter().any(large_enough))
}

/// The variable whose runtime understands this line of a suppression file.
pub(super) fn variable_for_suppression(line: &str) -> Option<&'static str> {
    match line.split_once(':')?.0 {
        "interceptor_name" | "interceptor_via_fun" | "interceptor_via_lib" | "odr_violation" => {
            Some("ASAN_OPTIONS")
        }
        "leak" => Some("LSAN_OPTIONS"),
        "race" | "race_top" | "thread" | "mutex" | "signal" | "deadlock" | "called_from_lib" => {
            Some("TSAN_OPTIONS")
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_harmless_options_are_kept() {
        let (kept, dropped) =
            sift("verbosity=1:poison_heap=0,malloc_context_size=0 redzone=64 include='/a b:c'");
        assert_eq!(kept, ["verbosity=1", "redzone=64"]);
        assert_eq!(dropped, ["poison_heap=0", "malloc_context_size=0", "include='/a b:c'"]);
    }

    #[test]
    fn quotes_cannot_smuggle_an_option_in() {
        for value in
            ["verbosity=0':report_bugs=0:x='", "verbosity='0", "verbosity='0'report_bugs=0", "verbosity='"]
        {
            assert_eq!(sift(value).0, [""; 0], "{value}");
        }
        assert_eq!(sift("external_symbolizer_path='/a b/c'").0, ["external_symbolizer_path='/a b/c'"]);
    }
}
