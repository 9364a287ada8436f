use proptest::prelude::*;

use super::*;
use crate::checker::samples::{VALGRIND, outline, seeded};

#[test]
fn captured_documents_give_their_findings() {
    for (name, text) in VALGRIND {
        insta::assert_snapshot!(*name, outline(&parse(text)), name);
        assert_eq!(fatal(text), None);
        assert_eq!(outline(&parse(&text.replace('\n', "\r\n"))), outline(&parse(text)));
    }
}

#[test]
fn unknown_kinds_and_escaped_text_are_kept() {
    let text = "</status><error><kind>Novel</kind><what>A &lt;new&gt; thing &amp; more at 0x10</what><stack>\
                <frame><fn>f</fn><dir>/a &#233;</dir><file>b.d</file><line>2</line></frame></stack>\
                <suppression><sname>x</sname><rawtext><![CDATA[<y>]]></rawtext></suppression></error><error><uni";
    insta::assert_snapshot!(outline(&parse(text)), @r#"
    Other [Novel] a <new> thing & more
      Access "here", 1 frames: f /a é/b.d:2
    Other [unknown] valgrind's report was cut short
    "#);
}

#[test]
fn an_indirect_leak_stands_alone_only_without_a_direct_one() {
    let leak = |kind| format!("<error><kind>Leak_{kind}</kind></error>");
    let kinds = |text: String| parse(&text).into_iter().map(|finding| finding.kind).collect::<Vec<_>>();
    assert_eq!(kinds(leak("IndirectlyLost") + &leak("DefinitelyLost")), ["Leak_DefinitelyLost"]);
    assert_eq!(kinds(leak("IndirectlyLost") + &leak("StillReachable")), ["Leak_IndirectlyLost"]);
}

#[test]
fn valgrinds_own_failure_is_named() {
    for line in [
        "valgrind: the 'impossible' happened:",
        "Valgrind: debuginfo reader: Possibly corrupted debuginfo file.",
        "Helgrind: hg_main.c:9 (f): Assertion 'found' failed.",
        "vex amd64->IR: unhandled instruction bytes: 0x62 0xF1",
    ] {
        assert_eq!(fatal(&format!("</error>\n==12== {line}\n")).as_deref(), Some(line));
    }
    assert_eq!(fatal("app: a.c:1: f: Assertion 'x' failed.\n"), None);
}

#[test]
fn long_and_deep_documents_are_read_in_full() {
    let (_, text) = VALGRIND[2];
    assert_eq!(parse(&text.repeat(200)).len(), 200 * parse(text).len());
    assert_eq!(parse(&"<error>".repeat(50_000)).len(), 50_000);
    assert_eq!(parse(&format!("<error>{}", "<stack>".repeat(50_000))).len(), 1);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_fragment_keeps_every_whole_record(sample in 0..VALGRIND.len(), ends in any::<[prop::sample::Index; 2]>()) {
        let text = VALGRIND[sample].1;
        let [a, b] = ends.map(|end| end.index(text.len()));
        let fragment = &text[a.min(b)..a.max(b)];
        let found = parse(fragment);
        for whole in records(text).filter(|xml| fragment.contains(xml) && !parse(xml).is_empty()) {
            prop_assert!(found.iter().any(|finding| finding.raw.contains(whole)));
        }
    }

    #[test]
    fn damaged_text_costs_no_later_record(
        sample in 0..VALGRIND.len(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[ <>/&;#!=é\n-]{0,3}|\\PC{0,3}"), 0..100),
    ) {
        let text = VALGRIND[sample].1;
        let mut damaged: Vec<String> = text.chars().map(String::from).collect();
        for (at, replacement) in edits {
            damaged[at.index(text.len())] = replacement;
        }
        let both = damaged.concat() + text;
        fatal(&both);
        let found = parse(&both);
        for finding in parse(text) {
            prop_assert!(found.iter().any(|other| other.message == finding.message));
        }
    }
}
