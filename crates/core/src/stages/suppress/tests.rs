use proptest::prelude::*;
use proptest::sample::select;
use tempfile::TempDir;

use super::*;
use crate::app::config::Config;
use crate::base::document::Document;
use crate::model::checker::Checker::{Address, Memcheck, Thread};
use crate::model::finding::{Frame, Owner, Role, Stack};
use crate::test_support::seeded;

const SOURCE: &str = "return malloc(n);\nkeep = make(1);\nmake(2); // new\nkeep = make(1);\n";
const MAKE: (&str, u32) = ("_D4shop__T4makeTiZQiFiZPv", 1);

fn unittest(line: u32) -> (&'static str, u32) {
    ("_D4shop16__unittest_L9_C1FZv", line)
}

fn package(source: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("shop.d"), source).unwrap();
    folder
}

fn finding(category: Category, stacks: &[&[(&str, u32)]]) -> Finding {
    let frame = |&(symbol, line): &(&str, u32)| Frame {
        function: crate::dlang::demangle::short_name(symbol),
        symbol: Some(symbol.into()),
        file: Some("shop.d".into()),
        line: Some(line),
        owner: Owner::User,
        ..Frame::default()
    };
    let in_libc = Frame { function: Some("malloc".into()), ..Frame::default() };
    let stack = |calls: &&[_]| Stack {
        label: String::new(),
        role: Role::Access,
        frames: [in_libc.clone()].into_iter().chain(calls.iter().map(frame)).collect(),
    };
    Finding { stacks: stacks.iter().map(stack).collect(), ..Finding::new(category, "kind", "message") }
}

fn leak(calls: &[(&str, u32)]) -> Finding {
    finding(Category::Leak, &[calls])
}

fn entries(text: &str) -> Vec<Suppression> {
    Config::parse(&Document { path: "c".into(), text: text.into() }).unwrap().entries
}

/// The file that `--accept` makes of `before`.
fn accept(before: &str, source: &str, findings: &[Finding]) -> String {
    let folder = package(source);
    let suppressor = Suppressor::new(entries(before), folder.path(), true);
    assert!(findings.iter().all(|finding| suppressor.hides(Address, &mut finding.clone())));
    append(before, &suppressor.accepted())
}

fn excused(config: &str, source: &str, findings: &[Finding]) -> Vec<bool> {
    let folder = package(source);
    let suppressor = Suppressor::new(entries(config), folder.path(), false);
    findings.iter().map(|finding| suppressor.hides(Memcheck, &mut finding.clone())).collect()
}

#[test]
fn an_accepted_leak_survives_a_shift_and_a_change_of_checker() {
    let config = accept("", SOURCE, &[leak(&[MAKE, unittest(2)])]);
    assert!(config.contains("\"shop.make: return malloc(n);\",\n"), "{config}");
    let shifted = leak(&[(MAKE.0, 3), ("_D4shop17__unittest_L11_C1FZv", 4)]);
    assert_eq!(excused(&config, &format!("\n\n{}", SOURCE.replace(" = ", "=")), &[shifted]), [true]);
}

#[test]
fn a_new_leak_through_the_same_allocator_is_reported_even_if_its_line_reads_the_same() {
    let [old, new, twin] = [2, 3, 4].map(|line| leak(&[MAKE, unittest(line)]));
    let config = accept("", SOURCE, std::slice::from_ref(&old));
    let all = [new, old.clone(), twin, old];
    assert_eq!(excused(&config, SOURCE, &all), [false, true, false, true]);
    assert_eq!(excused(&accept(&config, SOURCE, &all), SOURCE, &all), [true; 4]);
    assert!(accept("", SOURCE, &all).contains("places = 2"));
}

#[test]
fn a_race_matches_from_either_side_but_not_with_another_partner() {
    let race = |one, other| finding(Category::Race, &[&[one], &[other]]);
    let config = accept("", SOURCE, &[race(MAKE, unittest(2))]);
    assert_eq!(excused(&config, SOURCE, &[race(unittest(2), MAKE), race(MAKE, unittest(3))]), [true, false]);
}

#[test]
fn patterns_start_at_the_innermost_of_the_users_calls() {
    for (stack, expected) in [
        (r#""shop.make""#, true),
        (r#""shop.make!int""#, true),
        (r#""s*.m*e", "*.unittest: make(2);""#, true),
        (r#""...", "shop.unittest""#, true),
        (r#""shop.unittest""#, false),
        (r#""shop.mak""#, false),
        (r#""malloc""#, false),
        (r#""shop.make", "shop.unittest", "main""#, false),
    ] {
        let config = format!("[[suppress]]\ncategory = 'leak'\nreason = 'r'\nstack = [{stack}]");
        let findings = [leak(&[MAKE, unittest(3)]), finding(Category::Memory, &[&[MAKE, unittest(3)]])];
        assert_eq!(excused(&config, SOURCE, &findings), [expected, false], "{stack}");
    }
}

#[test]
fn an_entry_is_unused_only_if_a_checker_looked_for_its_finding() {
    let entry = |rest| format!("[[suppress]]\nreason = 'r'\n{rest}\n");
    let config = [
        "category = 'leak'\nstack = ['shop.make']\ncheckers = ['memcheck']",
        "category = 'leak'\nstack = ['shop.make']",
        "category = 'leak'\nstack = ['gone']",
        "category = 'race'\nstack = ['gone']",
    ];
    let suppressor = Suppressor::new(entries(&config.map(entry).concat()), Path::new(""), false);
    for _ in 0..2 {
        assert!(suppressor.hides(Address, &mut leak(&[MAKE])));
    }
    let counts = |searched| suppressor.uses(searched).into_iter().map(|used| (used.entry, used.matches));
    assert!(counts(&[(Address, Category::Leak)]).eq([("c:6".into(), 2), ("c:10".into(), 0)]));
    assert!(counts(&[(Thread, Category::Race)]).eq([("c:6".into(), 2), ("c:14".into(), 0)]));
}

#[test]
fn a_crash_or_a_finding_without_names_cannot_be_accepted() {
    let suppressor = Suppressor::new(vec![], Path::new(""), true);
    assert!(!suppressor.hides(Address, &mut finding(Category::Leak, &[])));
    assert!(!suppressor.hides(Address, &mut finding(Category::Crash, &[&[MAKE]])));
    assert_eq!(suppressor.accepted(), []);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn whatever_a_line_holds_its_entry_reads_back_and_the_comments_stay(
        line in "[ -~\t\u{1b}é\u{2028}]{0,140}",
        before in select(&[
            "# mine",
            "\u{feff}# mine\r\njobs = 1\r\n",
            "[address] # mine\nleaks = true\n",
            "\u{feff}# mine\r\nsuppress = [{ category = 'race', stack = ['a'], reason = 'r' }]\r\n",
        ][..]),
    ) {
        let findings = [leak(&[MAKE, unittest(1)])];
        let config = accept(before, &line, &findings);
        prop_assert!(config.starts_with(before.trim_end_matches([']', '\r', '\n'])), "{}", config);
        prop_assert_eq!(config.contains("\r\n"), before.contains("\r\n"));
        prop_assert_eq!(excused(&config, &line, &findings), [true]);
    }
}
