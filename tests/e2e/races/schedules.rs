//! Races that show only if threads are made to overlap, and the locks and atomics that must not hide them.

use super::DETECTORS;
use crate::harness::{Package, every_compiler, newest};

#[test]
fn thread_checks_work_as_if_it_ran_side_by_side() {
    for toolchain in every_compiler() {
        let package = Package::fixture(&toolchain, "schedules");
        for command in ["dub-sanitize thread", "taskset -c 0 dub-sanitize thread"] {
            package.report(command).exits(66).agrees_with_comments(&package);
        }
    }
}

#[test]
fn valgrind_does_too_and_follows_atomics() {
    let package = Package::fixture(&newest(), "schedules");
    for (command, exit) in &DETECTORS[1..] {
        package.report(command).exits(*exit).agrees_with_comments(&package);
    }
    let package = Package::fixture(&every_compiler().pop().unwrap(), "schedules");
    package.report("dub-valgrind helgrind atomics").exits(99).gives(&[
        "atomics:10 passed",
        "atomics:30 passed",
        "atomics:35 passed",
        "atomics:40 race",
        "atomics:45 race",
    ]);
}
