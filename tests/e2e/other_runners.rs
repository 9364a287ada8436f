//! Suites with a runner of their own, and `--run`.
//!
//! silly and unit-threaded are not packaged for the test machines, so the fixtures hold small runners that
//! find and call tests in the same way.

use crate::harness::{Package, newest, toolchains};

const STALE: &str =
    "import core.stdc.stdlib;\nvoid stale() { auto p = cast(int*) malloc(4); free(p); *p = 1; }\n";

#[test]
fn silly_and_unit_threaded_suites_get_their_own_runners_verdicts() {
    for toolchain in toolchains() {
        for fixture in ["silly", "unit-threaded"] {
            let package = Package::fixture(&toolchain, fixture);
            let report = package.report("dub-sanitize address").exits(66).agrees_with_comments(&package);
            assert_eq!(report.tests.len(), package.read("source/cart.d").matches("// =>").count());
        }
    }
    Package::fixture(&newest(), "unit-threaded")
        .report("dub-isolate secret")
        .exits(1)
        .gives(&["cart:15 failed"]);
}

#[test]
fn a_runner_that_finds_no_test_is_no_pass() {
    let unseen = "void outer() { struct Local { unittest {} } }";
    for (fixture, rest) in
        [("silly", ""), ("silly", unseen), ("unit-threaded", ""), ("unit-threaded", unseen)]
    {
        let package =
            Package::fixture(&newest(), fixture).with("source/cart.d", format!("module cart; {rest}"));
        package.run("dub-isolate").exits(4);
        package.run("dub-isolate -- -v").exits(4);
    }
}

#[test]
fn any_other_runner_runs_whole_and_findings_go_to_the_test_in_their_stack() {
    let runner = "module runner;
import core.runtime, std.stdio;
shared static this() { Runtime.moduleUnitTester = { writeln(Runtime.args[1 .. $]); foreach (m; ModuleInfo) if (m.unitTest) m.unitTest()(); return true; }; }";
    for toolchain in toolchains() {
        let package = Package::library(&toolchain, "unittest {}\n").with("source/runner.d", runner);
        let report =
            package.report("dub-sanitize address --no-capture -- -x").exits(0).gives(&["shop:main passed"]);
        assert!(report.json["checkers"][0]["unchecked"].to_string().contains("own test runner"));
        report.ran.says(r#"["-x"]"#);
        package.write("source/cart.d", format!("{STALE}unittest {{}}\nunittest {{ stale(); }}\n"));
        package.report("dub-sanitize address").exits(66).gives(&["cart:4 memory", "shop:main failed"]);
        package.write("source/cart.d", "unittest { assert(false); }\n");
        package.report("dub-isolate").exits(1).gives(&["shop:main failed"]);
    }
}

#[test]
fn a_test_main_is_a_suite_but_an_empty_one_is_not() {
    let recipe = "name \"shop\"\nconfiguration \"unittest\" {\ntargetType \"executable\"\n}\n";
    let package =
        Package::library(&newest(), &format!("{STALE}void main() {{ stale(); }}\n")).with("dub.sdl", recipe);
    package.report("dub-sanitize address").exits(66).gives(&["shop:main memory"]);
    package.write("source/cart.d", "void main() {}\n");
    package.run("dub-sanitize address").exits(4);
}

#[test]
fn a_program_runs_with_its_arguments_streams_and_exit_code() {
    let main = "import std.stdio;\nint main(string[] args) { write(args[1], readln); if (args[1] == `stale`) stale(); return 7; }\n";
    for toolchain in toolchains() {
        let package = Package::empty(&toolchain)
            .with("dub.sdl", "name \"shop\"\n")
            .with("source/app.d", format!("{STALE}{main}"));
        package.run("dub build --compiler ldc2").exits(0);
        let original = std::fs::read(package.root.join("shop")).unwrap();
        assert_eq!(
            package.run("sh -c 'echo there | dub-sanitize address --run -- hi'").exits(7).stdout,
            "hithere\n"
        );
        package.run("dub-sanitize address --run -- stale").exits(66).says("source/app.d:2");
        package.report("dub-valgrind --run -- stale").exits(99).gives(&["shop:main memory"]);
        assert!(std::fs::read(package.root.join("shop")).unwrap() == original);
    }
    Package::library(&newest(), "").run("dub-sanitize address --run").exits(2).says("not a program");
}

#[test]
fn a_better_c_main_runs_whole_if_it_does_more_than_call_the_unittests() {
    let recipe = "name \"shop\"\nconfiguration \"unittest\" {\ntargetType \"executable\"\nbuildOptions \"betterC\"\n}\n";
    let source = |more| {
        format!(
            "module app; int one() {{ return 1; }}\nunittest {{}}\nextern (C) int main() {{ static foreach (test; __traits(getUnitTests, app)) test(); {more} return 0; }}"
        )
    };
    for toolchain in toolchains() {
        let package = Package::empty(&toolchain).with("dub.sdl", recipe).with("source/app.d", source(""));
        package.report("dub-sanitize address").exits(0).gives(&["app:2 passed"]);
        package.write("source/app.d", source("if (one == 1) return 1;"));
        package.report("dub-sanitize address").exits(1).gives(&["shop:main failed"]);
    }
}
