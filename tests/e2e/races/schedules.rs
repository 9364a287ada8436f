//! Races that show only if threads are made to overlap, and the locks and atomics that must not hide them.

use super::DETECTORS;
use crate::harness::{Package, every_compiler, newest};

#[test]
fn thread_checks_work_as_if_it_ran_side_by_side() {
    for toolchain in every_compiler() {
        let package = Package::fixture(&toolchain, "schedules").alone();
        for command in ["dub-sanitize thread", "taskset -c 0 dub-sanitize thread"] {
            package.report(command).exits(66).agrees_with_comments(&package);
        }
    }
}

#[test]
fn valgrind_does_too_and_follows_atomics() {
    let package = Package::fixture(&newest(), "schedules").alone();
    for (command, exit) in &DETECTORS[1..] {
        package.report(command).exits(*exit).agrees_with_comments(&package);
    }
    let package = Package::fixture(&every_compiler().pop().unwrap(), "schedules").alone();
    package.report("dub-valgrind helgrind atomics").exits(99).gives(&[
        "atomics:10 passed",
        "atomics:30 passed",
        "atomics:35 passed",
        "atomics:40 race",
        "atomics:45 race",
    ]);
}

/// Every access is under a lock, so only the wrong order shows the defect.
const CHECK_THEN_ACT: &str = "import core.sync.mutex, core.thread; __gshared int stock = 1; __gshared bool prepared;
    int left(Mutex lock) { synchronized (lock) return stock; }
    void buy(Mutex lock) { if (left(lock) > 0) synchronized (lock) stock--; }
    unittest { auto lock = new Mutex, all = new ThreadGroup; foreach (_; 0 .. 2) all.create({ buy(lock); }); all.joinAll(); assert(stock == 0); }
    unittest { prepared = true; }
    unittest { new Thread({ assert(prepared); }).start().join(); }";

#[test]
fn hard_reaches_a_bug_of_order_and_blames_no_test_for_running_alone() {
    let package = Package::library(&newest(), CHECK_THEN_ACT).alone();
    for seed in 0..3 {
        let report = package.report(&format!("dub-sanitize thread --stress hard --seed {seed}"));
        report.exits(1).gives(&["cart:4 failed", "cart:5 passed", "cart:6 passed"]);
    }
}

#[test]
fn accept_gathers_the_races_of_several_schedules() {
    // Whichever thread comes second races, each on a variable of its own.
    let source = "import core.atomic, core.thread; __gshared int left, right; shared int arrivals;
        bool isSecond() { return atomicFetchAdd!(MemoryOrder.raw)(arrivals, 1) == 1; }
        void a() { if (isSecond) left++;
            else right = 1; }
        void b() { if (isSecond) right++;
            else left = 1; }
        unittest { auto all = new ThreadGroup; all.create(&a); all.create(&b); all.joinAll(); }";
    let package = Package::library(&newest(), source).alone();
    package.run("dub-sanitize thread --stress hard --accept").exits(0).says("as 2 suppressions");
    package.run("dub-sanitize thread").exits(0).does_not_say("matched nothing");
}
