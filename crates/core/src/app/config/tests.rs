use std::num::NonZeroUsize;
use std::time::Duration;

use super::*;
use crate::base::exit::Exit;

fn parse(text: &str) -> Result<Config> {
    Config::parse(&Document { path: "pkg/c.toml".into(), text: text.to_owned() })
}

const FULL: &str = r#"kinds = ["thread", "leak", "thread"]
skip = ["slow"]
timeout = "1m"
jobs = 3

[address]
timeout = 120
leaks = false
skip = ["é"]
suppressions = ["lsan.supp"]

[[suppress]]
category = "leak"
stack = ["a.b"]
reason = "kept until exit"
"#;

#[test]
fn flags_outrank_a_checkers_table_which_outranks_the_top() {
    for text in [FULL.to_owned(), format!("\u{feff}{}", FULL.trim_end().replace('\n', "\r\n"))] {
        let config = parse(&text).unwrap();
        assert_eq!(config.kinds(), [Checker::Thread, Checker::Leak]);
        assert_eq!(config.entries[0].place, "pkg/c.toml:12");
        let flags = Options { leaks: Some(true), skip: vec!["now".into()], ..Options::default() };
        let set = config.options(Checker::Address).under(&flags);
        assert_eq!(set.skip, ["slow", "é", "now"]);
        assert_eq!((set.timeout, set.jobs), (Some(Duration::from_secs(120)), NonZeroUsize::new(3)));
        assert_eq!((set.leaks, set.suppressions), (Some(true), vec!["pkg/lsan.supp".into()]));
        assert_eq!(config.options(Checker::Drd).timeout, Some(Duration::from_secs(60)));
    }
}

#[test]
fn a_mistake_has_its_place_and_the_nearest_right_word() {
    for (right, wrong, message, help) in [
        ("kinds", "kind", "1:1: unknown key `kind`", "`kinds`?"),
        ("\"leak\",", "\"leek\",", "1:9: unknown kind `leek`", "`leak`?"),
        ("[address]", "[adress]", "6:2: unknown key `adress`", "`address`?"),
        ("leaks", "track_origins", "8:1: unknown key `track_origins`", "`track-origins`?"),
        ("leaks", "xyz", "8:1: unknown key `xyz`", "the keys here are programs, config, skip, jobs"),
        ("jobs = 3", "gc = \"stok\"", "4:6: unknown value `stok`", "`stock`?"),
        ("reason", "raeson", "15:1: unknown key `raeson`", "`reason`?"),
        ("\"1m\"", "true", "3:11: expected a time", ""),
        ("3", "0", "4:8: expected a number above 0", ""),
        ("\"slow\"", "\"\"", "2:8: an empty filter", ""),
        ("kept until exit", " ", "12:1: a suppression needs a `reason`", ""),
        ("\"a.b\"", "", "12:1: `stack` must", ""),
        ("jobs = 3", "jobs = ", "4:8: ", ""),
    ] {
        let error = parse(&FULL.replacen(right, wrong, 1)).unwrap_err();
        assert_eq!(error.exit, Exit::Usage);
        assert!(error.message.starts_with(&format!("pkg/c.toml:{message}")), "{error:?}");
        assert!(error.help.as_deref().unwrap_or_default().contains(help), "{error:?}");
    }
}

#[test]
fn deep_nesting_is_an_error() {
    assert!(parse(&format!("skip = {}", "[".repeat(100_000))).is_err());
    assert!(parse(&format!("{}a = 1", "a.".repeat(100_000))).is_err());
}
