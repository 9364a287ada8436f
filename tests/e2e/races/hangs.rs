//! Deadlocks, and what a test that hangs shows of its threads and fibers.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Package, eventually, every_compiler, newest};

const WAITING: &str = "import core.sync.semaphore, core.thread, std.file;
    void idle() { new Semaphore().wait(); }
    void awaitReply() { for (;;) Fiber.yield(); }
    void poll() { write(`waiting`, ``); for (;;) Thread.sleep(10.msecs); }
    unittest {
        foreach (_; 0 .. 3) new Thread(&idle).start();
        auto fibers = [new Fiber(&awaitReply), new Fiber(&awaitReply)];
        foreach (fiber; fibers) fiber.call();
        new Fiber(&poll).call();
    }";

#[test]
fn a_deadlock_fails_at_once_and_a_long_wait_does_not() {
    let package = Package::fixture(&newest(), "hangs");
    let commands = [
        ("dub-isolate", 1),
        ("dub-sanitize address", 1),
        ("dub-sanitize thread", 66),
        ("dub-valgrind helgrind", 99),
    ];
    for (command, exit) in commands {
        let report = package.report(&format!("{command} -j4 --isolate --timeout 30s"));
        let report = report.exits(exit).agrees_with_comments(&package);
        let reason = |id| report.test(id).reason.clone().unwrap();
        assert!(reason("stuck:8").contains("deadlock: 2 threads wait for each other"), "{}", report.ran);
    }
}

#[test]
fn a_deadlock_says_who_holds_what() {
    Package::fixture(&newest(), "hangs")
        .run("dub-isolate stuck:15")
        .exits(1)
        .says("the main thread, holding lock 1, waiting for thread 1 to end")
        .says("thread 1, waiting for lock 1, held by the main thread");
}

#[test]
fn a_timeout_shows_every_thread_and_fiber() {
    for toolchain in every_compiler() {
        let report = Package::library(&toolchain, WAITING).report("dub-isolate --timeout 1s").exits(1);
        let stacks = report.json["tests"][0]["threads"].as_array().unwrap();
        let shows = |label: &str, function: &str| {
            let has = |frames: &serde_json::Value| {
                frames.as_array().unwrap().iter().any(|frame| frame["function"] == function)
            };
            stacks.iter().any(|stack| stack["label"] == label && has(&stack["frames"]))
        };
        assert!(shows("3 threads, waiting to be woken", "cart.idle"), "{}", report.ran);
        assert!(shows("2 fibers, suspended", "cart.awaitReply"), "{}", report.ran);
        assert!(
            shows("the main thread", "cart.poll") && shows("the main thread", "cart.unittest@5"),
            "{}",
            report.ran
        );
    }
}

#[test]
fn ctrl_c_shows_them_too() {
    let package = Package::library(&newest(), WAITING);
    let runner =
        package.command("dub-sanitize thread").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    eventually(|| package.has("waiting"));
    kill_process(Pid::from_child(&runner), Signal::INT).unwrap();
    let ended = runner.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&ended.stdout);
    assert_eq!(ended.status.code(), Some(130));
    assert!(["cart.idle", "cart.awaitReply", "cart.poll"].iter().all(|name| said.contains(name)), "{said}");
}
