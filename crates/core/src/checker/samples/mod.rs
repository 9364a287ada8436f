//! Test support: reports captured from the real tools, and a compact view of findings.
//!
//! They are of a small `-betterC` program with planted defects. Paths and stacks are shortened, and
//! each of Valgrind's frames is joined into one line.

use std::fmt::Write;

use crate::model::finding::Finding;

macro_rules! samples {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!($name))),*] };
}

pub(crate) const SANITIZER: &[(&str, &str)] =
    samples!["asan-gcc12.txt", "asan-llvm19.txt", "tsan-gcc12.txt", "tsan-llvm19.txt"];

pub(crate) const VALGRIND: &[(&str, &str)] = samples![
    "memcheck-3.19.xml",
    "memcheck-3.27.xml",
    "helgrind-3.19.xml",
    "helgrind-3.27.xml",
    "drd-3.19.xml",
    "drd-3.27.xml",
];

/// Each finding with the first frame of each of its stacks.
pub(crate) fn outline(findings: &[Finding]) -> String {
    let mut text = String::new();
    for Finding { category, kind, message, stacks, help, .. } in findings {
        writeln!(text, "{category:?} [{kind}] {message}").unwrap();
        for stack in stacks {
            let frame = stack.frames.first().cloned().unwrap_or_default();
            let source = frame.file.map(|file| format!(" {}:{}", file.display(), frame.line.unwrap_or(0)));
            let address = frame.address.map(|at| format!(" ({}+{:#x})", at.object.display(), at.offset));
            let place: String = [frame.symbol.map(|name| format!(" {name}")), source, address]
                .into_iter()
                .flatten()
                .collect();
            writeln!(text, "  {:?} \"{}\", {} frames:{place}", stack.role, stack.label, stack.frames.len())
                .unwrap();
        }
        if let Some(help) = help {
            writeln!(text, "  help: {help}").unwrap();
        }
    }
    text
}

/// The same cases on every run.
pub(crate) fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases: 128, rng_seed, failure_persistence: None, ..Default::default() }
}
