use proptest::prelude::*;

use super::*;
use crate::checker::samples::{SANITIZER, outline, seeded};
use crate::model::finding::Category;

#[test]
fn captured_reports_give_their_findings() {
    for (name, text) in SANITIZER {
        insta::assert_snapshot!(*name, outline(&parse(text)), name);
        assert_eq!(fatal(text), None);
    }
}

#[test]
fn line_endings_colour_and_summaries_change_nothing() {
    for (_, text) in SANITIZER {
        let expected = outline(&parse(text));
        let lines = || text.lines().filter(|line| !line.starts_with("SUMMARY"));
        let coloured: String = lines().map(|line| format!("\x1b[1m\x1b[31m{line}\x1b[0m\r\n")).collect();
        assert_eq!(outline(&parse(&coloured)), expected);
    }
}

#[test]
fn paths_may_hold_spaces_and_parentheses() {
    let frame = frame::parse("    #1 0x4a  (/my work (2)/é app+0x1f) (BuildId: 0b)").unwrap();
    let address = frame.address.unwrap();
    assert_eq!(
        (address.object.to_str(), address.offset, frame.symbol),
        (Some("/my work (2)/é app"), 0x1f, None)
    );

    let frame = frame::parse("  #0 _D1a1fFZv my work (2)/a b.d:3:7 (app+0x10)").unwrap();
    assert_eq!(frame.symbol.as_deref(), Some("_D1a1fFZv"));
    assert_eq!((frame.file, frame.line), (Some("my work (2)/a b.d".into()), Some(3)));

    let frame = frame::parse("  #0 0x1 in ns::f(int, char const*) /my work/a.cpp:9").unwrap();
    assert_eq!(
        (frame.symbol.as_deref(), frame.file),
        (Some("ns::f(int, char const*)"), Some("/my work/a.cpp".into()))
    );

    assert_eq!(frame::parse("    #2 0x7f  (<unknown module>)"), Some(Frame::default()));
}

#[test]
fn unknown_kinds_are_kept() {
    let text = "==1==ERROR: AddressSanitizer: brand-new on address 0x10\n    #0 0x1 in f a.d:1\n\
                WARNING: ThreadSanitizer: odd thing (pid=1)\n    #0 g a.d:2 (app+0x2)\n";
    insta::assert_snapshot!(outline(&parse(text)), @r#"
    Memory [brand-new] brand-new
      Access "here", 1 frames: f a.d:1
    Other [odd thing] odd thing
      Access "here", 1 frames: g a.d:2 (app+0x2)
    "#);
}

#[test]
fn a_leak_report_cut_before_its_entries_is_a_leak() {
    let found = parse("==1==ERROR: LeakSanitizer: detected memory leaks\n\nDire");
    assert_eq!(found.iter().map(|finding| finding.category).collect::<Vec<_>>(), [Category::Leak]);
}

#[test]
fn a_tools_own_failure_is_named() {
    for line in [
        "ThreadSanitizer: CHECK failed: tsan_rtl.cpp:9 \"((a)) == ((0))\" (0x1, 0x0) (tid=7)",
        "LeakSanitizer has encountered a fatal error.",
        "FATAL: ThreadSanitizer: unexpected memory mapping 0x1-0x2",
        "ERROR: AddressSanitizer failed to allocate 0x1000 (4096) bytes at address 7 (errno: 12)",
        "ASan runtime does not come first in initial library list",
    ] {
        assert_eq!(fatal(&format!("noise\n==12=={line}\n")).as_deref(), Some(line));
    }
    assert_eq!(fatal("FATAL: the test's own words\n"), None);
}

#[test]
fn a_long_log_is_read_in_full() {
    let (_, text) = SANITIZER[2];
    assert_eq!(parse(&text.repeat(500)).len(), 500 * parse(text).len());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn cutting_a_log_loses_no_report_that_has_begun(sample in 0..SANITIZER.len(), cut in any::<prop::sample::Index>()) {
        let text = SANITIZER[sample].1;
        let head = &text[..cut.index(text.len())];
        let (all, found) = (parse(text), parse(head));
        let begun = head.matches("ERROR: ").count() + head.matches("WARNING: ").count();
        prop_assert!(found.len() + usize::from(!head.ends_with('\n')) >= begun);
        for finding in all.iter().filter(|finding| head.contains(&format!("{}SUMMARY", finding.raw))) {
            prop_assert!(found.contains(finding));
        }
    }

    #[test]
    fn damaged_text_costs_no_later_report(
        sample in 0..SANITIZER.len(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[ #():+0x=é\n]{0,3}|\\PC{0,3}"), 0..200),
    ) {
        let text = SANITIZER[sample].1;
        let mut damaged: Vec<String> = text.chars().map(String::from).collect();
        for (at, replacement) in edits {
            damaged[at.index(text.len())] = replacement;
        }
        let both = format!("{}\n{text}", damaged.concat());
        fatal(&both);
        prop_assert!(parse(&both).ends_with(&parse(text)));
    }
}
