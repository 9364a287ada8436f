//! Every mode reaches the same verdict, and checking less is never a pass.

use crate::harness::{Package, every_compiler, newest, toolchains};

const MODES: [&str; 4] = ["", "-j2", "--isolate", "--repeat 2"];

#[test]
fn every_worker_waits_for_its_threads_and_runs_its_finalizers() {
    let head = "module cart;\nimport core.stdc.stdlib, core.thread;\n__gshared int sink;\n";
    let sources = [
        "unittest { auto p = cast(int*) malloc(4); new Thread({ Thread.sleep(200.msecs); sink = *p; }).start(); free(p); }",
        "class Owner { void* p; ~this() { free(p); free(p); } }\n\
         __gshared Owner owner;\nshared static this() { owner = new Owner; owner.p = malloc(4); }\nunittest { owner = null; }",
        "__gshared void* table;\nshared static this() { table = malloc(64); }\nunittest { table = null; }",
    ];
    for toolchain in toolchains() {
        for source in sources {
            let package = Package::library(&toolchain, &format!("{head}{source}\n"))
                .with("source/a.d", "unittest {}\n")
                .with("source/z.d", "unittest {}\n");
            for mode in MODES {
                package.run(&format!("dub-sanitize address {mode}")).exits(66);
            }
        }
    }
}

#[test]
fn an_isolated_test_is_charged_with_a_finalizer_that_allocates() {
    let source = "import std.conv;\nstring note;\nclass Store { int open; ~this() { note = `closed ` ~ open.to!string; } }\n\
                  unittest { new Store; }\nunittest {}\n";
    for toolchain in every_compiler() {
        let report = Package::library(&toolchain, source).report("dub-isolate").exits(1);
        report
            .gives(&["cart:4 failed", "cart:5 passed"])
            .ran
            .says("InvalidMemoryOperationError")
            .says("after the test had returned");
    }
}

#[test]
fn a_thread_that_ends_with_its_owner_holds_no_worker_up() {
    let source = "import std.concurrency, std.parallelism;\n\
                  unittest { spawn({ try receive((int _) {}); catch (OwnerTerminated) {} }); }\n\
                  unittest { foreach (_; [1, 2, 3].parallel) {} }\n";
    for toolchain in toolchains() {
        let package = Package::library(&toolchain, source).with("source/z.d", "unittest {}\n");
        for command in ["dub-isolate", "dub-sanitize -j2", "dub-sanitize --isolate"] {
            package.run(&format!("{command} --timeout 60s")).exits(0);
        }
    }
}

#[test]
fn a_runner_that_enters_no_unittest_is_no_pass() {
    let runner = |body: &str| {
        format!(
            "module runner; import core.runtime;\nshared static this() {{ Runtime.moduleUnitTester = {{ {body} return true; }}; }}\n"
        )
    };
    let first_only = runner("import cart; __traits(getUnitTests, cart)[0]();");
    let in_a_child = runner(
        "import core.sys.posix.sys.wait, core.sys.posix.unistd, cart; \
         if (!fork()) { foreach (test; __traits(getUnitTests, cart)) test(); _exit(0); } wait(null);",
    );
    for toolchain in every_compiler() {
        let package = Package::library(&toolchain, "int n;\nunittest { n++; }\nunittest { n++; }\n");
        package.write("source/runner.d", runner(""));
        for command in ["dub-isolate", "dub-sanitize thread", "dub-valgrind"] {
            package.run(command).exits(4).says("entered none of its unittests");
        }
        package.write("source/runner.d", &first_only);
        package.run("dub-valgrind").exits(0).says("1 of the 2 unittests");
        package.write("source/runner.d", &in_a_child);
        package.run("dub-sanitize address").exits(0).does_not_say("of the 2 unittests");
    }
    let recipe = "name \"shop\"\nconfiguration \"unittest\" {\ntargetType \"executable\"\n}\n";
    let source = "int n;\nunittest { n++; }\nextern (C) int main() { return 0; }\n";
    Package::library(&newest(), source).with("dub.sdl", recipe).run("dub-isolate").exits(4);
    Package::fixture(&newest(), "unit-threaded").run("dub-isolate -- nothing").exits(4);
}

#[test]
fn an_ignore_list_is_honoured_and_named_but_may_not_cover_everything() {
    let source = "module cart;\nimport core.stdc.stdlib;\n\
                  int peek(int* p) { return *p; }\nunittest { auto p = cast(int*) malloc(4); *p = 1; free(p); peek(p); }\n";
    for toolchain in toolchains() {
        let package = Package::library(&toolchain, source)
            .with("dub.sdl", "name \"shop\"\ndflags \"-fsanitize-blacklist=ignored.txt\"\n")
            .with("ignored.txt", "fun:*4peek*\n");
        package
            .run("dub-sanitize address")
            .exits(0)
            .says("unchecked: whatever the recipe exempts with -fsanitize-blacklist=ignored.txt");
        package.write("ignored.txt", "fun:nothing\n");
        package.run("dub-sanitize address").exits(66);
        package.write("ignored.txt", "fun:*\n");
        package.run("dub-sanitize address").exits(4).says("no access in shop is checked");
    }
}

#[test]
fn only_a_test_that_computes_with_real_is_skipped_under_valgrind() {
    let source = "import std.algorithm, std.process;\nreal one = 1;\ndouble half = 0.5;\n\
                  bool emulated() { return environment.get(`LD_PRELOAD`, ``).canFind(`vgpreload`); }\n\
                  unittest { assert(one + real.epsilon > one); }\nunittest { assert(half * 3 > 1 && !emulated); }\n";
    for toolchain in every_compiler() {
        Package::library(&toolchain, source)
            .report("dub-valgrind")
            .exits(1)
            .gives(&["cart:5 skipped", "cart:6 failed"]);
    }
}

#[test]
fn a_test_that_has_not_run_is_owed_to_rerun_failed() {
    let source =
        "import core.stdc.stdlib;\nunittest {}\nunittest { foreach (_; 0 .. 9) cast(void) malloc(9); }\n";
    let package = Package::library(&newest(), source);
    package.run("dub-sanitize address cart:2").exits(0);
    package.report("dub-sanitize address --rerun-failed").exits(66).gives(&["cart:3 leak"]);
    package.run("dub-sanitize address --no-leaks").exits(0);
    package.write("source/more.d", "unittest {}\n");
    package.report("dub-sanitize address --rerun-failed").gives(&["cart:3 leak", "more:1 passed"]);
}
