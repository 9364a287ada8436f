//! The scheduler: endings, order, selection, output and signals.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Package, eventually, every_compiler, newest, toolchains};

const ORDERED: &str = "int ready;\nunittest { ready = 1; }\nunittest { assert(ready); }\n";

#[test]
fn every_ending_has_its_verdict_and_costs_no_other_test_its_own() {
    for toolchain in every_compiler() {
        let package = Package::fixture(&toolchain, "endings");
        let report = package.report("dub-isolate --timeout 1s").exits(1).agrees_with_comments(&package);
        for test in report.json["tests"].as_array().unwrap().iter().filter(|test| test["name"] == "located") {
            let is_own = |frame: &serde_json::Value| {
                frame["file"] == "source/endings.d" && frame["line"] == test["line"]
            };
            assert!(test["stack"].as_array().unwrap().iter().any(is_own), "{test} in {}", report.ran);
        }
    }
    for toolchain in toolchains() {
        let package = Package::fixture(&toolchain, "endings");
        package.report("dub-sanitize address --timeout 2s").exits(66).agrees_with_comments(&package);
    }
}

#[test]
fn one_worker_keeps_dubs_order_and_a_failure_for_lack_of_it_says_so() {
    let package = Package::library(&newest(), ORDERED).with("source/other.d", ORDERED);
    for command in [
        "dub-sanitize address",
        "dub-sanitize address -j2",
        "dub-sanitize address --repeat 3",
        "dub-valgrind",
    ] {
        assert_eq!(package.report(command).exits(0).tests.len(), 4);
    }
    for command in [
        "dub-isolate",
        "dub-sanitize address --isolate",
        "dub-isolate --sanitize address",
        "dub-isolate --valgrind memcheck",
    ] {
        let report = package.report(command).exits(1).gives(&[
            "cart:2 passed",
            "cart:3 failed",
            "other:2 passed",
            "other:3 failed",
        ]);
        assert!(report.test("cart:3").reason.as_ref().unwrap().contains("may depend on"));
    }
    package.write("source/other.d", "");
    package.write("source/cart.d", "unittest {}\nunittest { assert(false); }\n");
    package.run("dub-sanitize address").exits(1).does_not_say("may depend on");
}

#[test]
fn an_accepted_leak_does_not_cost_later_tests_their_state() {
    let source = "import core.stdc.stdlib; int ready;
unittest { ready = 1; *cast(int*) malloc(4) = 1; }
unittest { assert(ready); }
unittest { *cast(long*) malloc(8) = 1; }
";
    for command in ["dub-sanitize address", "dub-valgrind memcheck"] {
        let package = Package::library(&newest(), source);
        package.run(&format!("{command} cart:2 --accept")).exits(0);
        package.report(command).gives(&["cart:2 passed", "cart:3 passed", "cart:4 leak"]);
    }
}

#[test]
fn constructors_that_start_threads_or_hold_a_lock_get_a_process_each() {
    let source = "import core.thread, core.atomic, std.stdio;
shared int beats; File held;
shared static this() { auto t = new Thread({ for (;; Thread.sleep(1.msecs)) beats.atomicOp!`+=`(1); }); t.isDaemon = true; t.start(); }
static this() { if (thread_isMainThread) { held = File(`lock`, `w`); if (!held.tryLock) throw new Exception(`busy`); } }
void awaitBeat() { for (const seen = beats.atomicLoad; beats.atomicLoad < seen + 50;) Thread.yield(); }
unittest { awaitBeat(); }
unittest { awaitBeat(); assert(false); }
unittest { awaitBeat(); }
";
    for toolchain in toolchains() {
        let report = Package::library(&toolchain, source).report("dub-isolate -j2 --timeout 20s");
        report.exits(1).gives(&["cart:6 passed", "cart:7 failed", "cart:8 passed"]);
    }
}

#[test]
fn serial_tests_run_alone_and_others_side_by_side() {
    let source = "import core.thread, std.file;
enum Serial;
void meet(string me, string other) { write(me, ``); while (!other.exists) Thread.sleep(1.msecs); }
void solo() { mkdir(`busy`); Thread.sleep(50.msecs); rmdir(`busy`); }
unittest { meet(`a`, `b`); }
unittest { meet(`b`, `a`); }
@Serial unittest { solo(); }
@Serial unittest { solo(); }
unittest { solo(); }
";
    assert_eq!(
        Package::library(&newest(), source).report("dub-isolate -j2 --timeout 20s").exits(0).tests.len(),
        5
    );
}

#[test]
fn tests_are_chosen_by_name_place_and_marker() {
    let source = "struct sanitize { string kind; } struct noSanitize { string kind; }
@(\"adds up\") unittest {}
@sanitize(\"address\") unittest {}
@noSanitize(\"address\") unittest {}
version (LDC) { static import ldc.attributes; }
@(ldc.attributes.noSanitize(\"address\")) unittest {}
";
    let package = Package::library(&newest(), source);
    let chosen = |options: &str, wanted: &[&str]| {
        _ = package.report(&format!("dub-sanitize address {options}")).exits(0).gives(wanted)
    };
    chosen("", &["cart:2 passed", "cart:3 passed", "cart:4 skipped", "cart:6 skipped"]);
    chosen("'adds up' source/cart.d:3", &["cart:2 passed", "cart:3 passed"]);
    chosen("--marked", &["cart:3 passed"]);
    chosen("--skip adds --skip cart:4 --skip cart:6", &["cart:3 passed"]);
    chosen("--list adds", &["cart:2 not-run"]);
    assert_eq!(package.run("dub-sanitize address --list adds").exits(0).stdout, "cart:2 adds up\n");
    package.report("dub-isolate --partition 1/2").exits(0).gives(&["cart:2 passed", "cart:4 passed"]);
    package.report("dub-isolate --partition 2/2").exits(0).gives(&["cart:3 passed", "cart:6 passed"]);
    package.run("dub-isolate --partition 5/5").exits(0).says("nothing to do");
}

#[test]
fn only_what_did_not_pass_is_rerun() {
    let source = "import std.file;\nunittest {}\nunittest { assert(`fixed`.exists); }\nunittest {}\n";
    let package = Package::library(&newest(), source);
    package.report("dub-isolate --rerun-failed -j1 --fail-fast").exits(1).gives(&[
        "cart:2 passed",
        "cart:3 failed",
        "cart:4 not-run",
    ]);
    package.report("dub-isolate --rerun-failed").exits(1).gives(&["cart:3 failed", "cart:4 passed"]);
    package.write("fixed", "");
    package.report("dub-isolate --rerun-failed").exits(0).gives(&["cart:3 passed"]);
    package.run("dub-isolate --rerun-failed").exits(0).says("nothing to do");
}

#[test]
fn a_failure_in_one_round_is_never_repeated_into_a_pass() {
    let source = "import std.file;\nunittest { append(`count`, `x`); assert(getSize(`count`) != 3); }\nunittest { append(`all`, `x`); }\n";
    let package = Package::library(&newest(), source);
    let report = package.report("dub-isolate --repeat 5").exits(1).gives(&["cart:2 failed", "cart:3 passed"]);
    report.ran.says("failed in 1 of 5 rounds (20%), first in round 3");
    assert_eq!([package.read("count"), package.read("all")], ["xxxxx", "xxxxx"]);
}

#[test]
fn the_printed_seed_repeats_a_shuffled_order() {
    let package = Package::library(&newest(), &"unittest {}\n".repeat(20));
    let order = |options: &str| {
        let report = package.report(&format!("dub-isolate -j1 {options}")).exits(0);
        (report.tests.iter().map(|test| test.line).collect::<Vec<_>>(), report.ran.stderr)
    };
    let (shuffled, said) = order("--shuffle");
    assert_eq!(
        order(said.split_whitespace().find(|word| word.starts_with("--shuffle=")).unwrap()).0,
        shuffled
    );
    assert_ne!(order("").0, shuffled);
}

#[test]
fn output_is_shown_with_failures_only_and_a_flood_is_cut() {
    let source = "import std.stdio;
unittest { writeln(`ca`, `lm`); assert(stdin.readln is null); }
unittest { stderr.writeln(`fir`, `st`); foreach (i; 0 .. 200_000) writeln(`middle `, i); writeln(`la`, `st`); assert(false); }
";
    let package = Package::library(&newest(), source);
    let ran = package
        .run("dub-isolate --timeout 1m")
        .exits(1)
        .says("first")
        .says("last")
        .says("omitted")
        .does_not_say("calm");
    assert!(ran.stdout.len() < 60_000 && !ran.stdout.contains('\x1b'));
    let rerun = ran.stdout.lines().find_map(|line| line.trim().strip_prefix("rerun: ")).unwrap();
    package.report(rerun).exits(1).gives(&["cart:3 failed"]);
    package.run("dub-isolate cart:2 --no-capture").exits(0).says("calm").says("PASS");
    package.run("dub-isolate cart:2").exits(0).does_not_say("PASS").says("1 passed");
    package.run("dub-isolate cart:2 -v").exits(0).says("PASS");
    package.run("dub-isolate cart:2 --color always").exits(0).says("\x1b[");
    package.run("dub-isolate cart:3").does_not_say("_d_run_main");
    package.run("dub-isolate cart:3 -v").says("_d_run_main");
}

#[test]
fn a_terminal_gets_a_progress_bar_and_colour_unless_no_color_is_set() {
    let package = Package::library(&newest(), "import core.thread;\nunittest { Thread.sleep(400.msecs); }\n");
    let on_terminal = |variables| {
        package
            .run(&format!("TERM=xterm {variables} script -qec 'stty cols 60 rows 20; dub-isolate' /dev/null"))
            .exits(0)
    };
    on_terminal("").says("0/1").says("\x1b[32m").does_not_say("PASS");
    on_terminal("NO_COLOR=1").says("1 passed").does_not_say("\x1b[32m");
}

#[test]
fn constructors_and_destructors_fail_the_run_from_outside_any_test() {
    for toolchain in toolchains() {
        let package = Package::library(
            &toolchain,
            "shared static this() { throw new Exception(`no start`); }\nunittest {}\n",
        );
        package.report("dub-isolate").exits(1).gives(&[]).ran.says("module constructor").says("no start");
        package.write("source/cart.d", "import std.file;\nshared static ~this() { append(`ends`, `x`); assert(false, `no end`); }\nunittest {}\nunittest {}\n");
        package
            .report("dub-isolate")
            .exits(1)
            .gives(&["cart:3 passed", "cart:4 passed"])
            .ran
            .says("module destructor")
            .says("no end");
        assert_eq!(package.read("ends"), "x");
        for end in ["this", "~this"] {
            let stale = "auto p = cast(int*) malloc(4); free(p); *p = 1;";
            package.write(
                "source/cart.d",
                format!("import core.stdc.stdlib;\nshared static {end}() {{ {stale} }}\nunittest {{}}\n"),
            );
            assert_eq!(package.report("dub-sanitize address").exits(66).json["findings"][0]["line"], 2);
        }
    }
}

#[test]
fn a_finding_in_a_process_that_a_test_forked_is_the_tests() {
    let source = "import core.stdc.stdlib, core.sys.posix.unistd, core.sys.posix.sys.wait;
unittest { if (fork()) wait(null); else { auto p = cast(int*) malloc(4); free(p); *p = 1; _exit(0); } }
unittest {}
";
    let package = Package::library(&newest(), source);
    for (command, exit) in [("dub-sanitize address", 66), ("dub-valgrind", 99)] {
        package.report(command).exits(exit).gives(&["cart:2 memory", "cart:3 passed"]);
    }
}

#[test]
fn the_debugger_stops_where_the_test_throws() {
    let package = Package::library(&newest(), "unittest {}\nunittest { int stock = 7; assert(!stock); }\n")
        .with("script", "backtrace full\nquit\ny\n");
    package.run("sh -c 'dub-isolate cart:2 --debug < script'").exits(0).says("cart.d:2").says("stock = 7");
    package.run("dub-isolate --debug").exits(2).says("one test");
}

/// Starts a run whose second test leaves a daemon and hangs. Returns once it does, with their process ids.
fn hang(package: &Package, options: &str) -> (Child, Vec<i32>) {
    let source = "import core.sys.posix.unistd, std.stdio;
unittest {}
unittest { const daemon = fork(); if (daemon) writeln(`ids `, daemon, ` `, getpid, ` `, getppid); else setsid(); for (;;) pause(); }
unittest {}
";
    package.write("source/cart.d", source);
    let mut command = package.command(&format!("dub-isolate -j1 --no-capture {options}"));
    let mut runner = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::with_capacity(1, runner.stdout.as_mut().unwrap()).lines();
    let ids = lines.find_map(|line| line.unwrap().strip_prefix("ids ").map(str::to_owned)).unwrap();
    (runner, ids.split(' ').map(|id| id.parse().unwrap()).collect())
}

#[track_caller]
fn assert_all_end(ids: &[i32]) {
    let lives = |id: &i32| {
        std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
    };
    eventually(|| !ids.iter().any(lives));
}

#[test]
fn a_stopped_run_prints_its_summary_and_leaves_no_process() {
    let package = Package::library(&newest(), "");
    for (signal, exit) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let (runner, ids) = hang(&package, "");
        kill_process(Pid::from_child(&runner), signal).unwrap();
        let ended = runner.wait_with_output().unwrap();
        assert_eq!(ended.status.code(), Some(exit));
        assert!(String::from_utf8_lossy(&ended.stdout).contains("1 passed, 2 not run"));
        assert_all_end(&ids);
    }
    let (runner, ids) = hang(&package, "--timeout 1s");
    assert_eq!(runner.wait_with_output().unwrap().status.code(), Some(1));
    assert_all_end(&ids);
}

#[test]
fn a_killed_run_leaves_no_process_and_no_binary() {
    let package = Package::library(&newest(), "");
    let (mut runner, ids) = hang(&package, "");
    assert!(package.has("shop-test-library"));
    runner.kill().unwrap();
    assert_eq!(runner.wait().unwrap().signal(), Some(9));
    assert_all_end(&ids);
    eventually(|| !package.has("shop-test-library"));
}

#[test]
fn a_passing_run_says_little_and_nothing_of_other_packages_deprecations() {
    let library = "deprecated void old() {}\nvoid use() { old(); }\n";
    for toolchain in every_compiler() {
        let package = Package::library(&toolchain, &"unittest {}\n".repeat(20))
            .with("dub.sdl", "name \"shop\"\ndependency \"dep\" path=\"../dep\"\n")
            .with("../dep/dub.sdl", "name \"dep\"\nbuildRequirements \"allowWarnings\"\n")
            .with("../dep/source/dep.d", library);
        let ran = package.run("dub-isolate").exits(0);
        assert!(ran.stdout.lines().chain(ran.stderr.lines()).count() <= 3, "{ran}");
        package.write("../dep/source/dep.d", format!("\n{library}"));
        package.run("dub-isolate -v").exits(0).says("is deprecated");
    }
}
