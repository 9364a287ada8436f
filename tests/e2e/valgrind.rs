//! What is particular to running under Valgrind.

use crate::harness::{Package, every_compiler, newest, toolchains};

const STALE: &str =
    "import core.stdc.stdlib;\nvoid stale() { auto p = cast(int*) malloc(4); free(p); *p = 1; }\n";

#[test]
fn each_test_that_reaches_a_defect_is_named_whatever_the_users_settings() {
    for toolchain in every_compiler() {
        let package = Package::library(
            &toolchain,
            &format!("{STALE}unittest {{ stale(); }}\nunittest {{}}\nunittest {{ stale(); }}\n"),
        )
        .with("all.supp", "{\nall\nMemcheck:Addr4\n...\nobj:*\n}\n")
        .with(".valgrindrc", "--suppressions=all.supp\n");
        let report = package.report("VALGRIND_OPTS=--suppressions=all.supp dub-valgrind").exits(99);
        report
            .gives(&["cart:3 memory", "cart:4 passed", "cart:5 memory"])
            .ran
            .says("VALGRIND_OPTS is ignored")
            .says(".valgrindrc");
    }
}

#[test]
fn a_test_is_skipped_only_if_valgrinds_processor_alone_fails_it() {
    let source = "__gshared real one = 1;\nunittest { assert(one + real.epsilon != one); }\nunittest { assert(!one); }\nunittest {}\n";
    for toolchain in toolchains() {
        let package = Package::library(&toolchain, source);
        if cfg!(target_arch = "aarch64") {
            package.report("dub-valgrind").exits(1).gives(&[
                "cart:2 passed",
                "cart:3 failed",
                "cart:4 passed",
            ]);
            continue;
        }
        package.report("dub-valgrind").exits(1).gives(&["cart:2 skipped", "cart:3 failed", "cart:4 passed"]);
        package.run("dub-valgrind --skip cart:3").exits(0).says("64 bits");
        package.run("dub-valgrind --skip cart:3 --require").exits(69);
    }
}

#[test]
fn a_prebuilt_binary_needs_no_dub() {
    for toolchain in toolchains() {
        let package = Package::empty(&toolchain)
            .with("cart.d", format!("{STALE}unittest {{}}\nunittest {{ stale(); }}\n"))
            .with("script", "#!/bin/sh\n");
        package.run("ldc2 -g -unittest -main cart.d -of=tests").exits(0);
        package
            .report("DC=missing dub-valgrind --binary tests")
            .exits(99)
            .gives(&["cart:4 memory", "tests:main passed"]);
        package.run("dub-valgrind --binary script").exits(2).says("not a compiled program");
        package.run("dub-valgrind --binary /bin/false").exits(1);
        package.run("dub-valgrind --binary /bin/true").exits(0);
    }
}

#[test]
fn a_valgrind_that_cannot_start_the_binary_is_an_error() {
    let package = Package::library(&newest(), "unittest {}\n");
    package.run("dub-valgrind --valgrind-arg --no-such-option").exits(69).says("--no-such-option");
    package.run("dub-valgrind --valgrind-arg --num-callers=5").exits(0);
    package.run("dub-valgrind --valgrind-arg --tool=none").exits(2).says("--tool");
}

#[test]
fn a_large_frame_and_many_threads_fit_and_a_hard_limit_is_not_the_tests_fault() {
    let source = "import core.sync.barrier, core.sys.posix.sys.mman, core.thread;
        unittest { int[1_500_000] big; big[5] = 1; assert(big[5]); }
        unittest { auto all = new Barrier(520); auto group = new ThreadGroup; foreach (_; 0 .. 520) group.add(new Thread(delegate { all.wait(); }, 65_536).start()); group.joinAll(); }
        unittest { foreach (i; 0 .. 40_000) mmap(null, 4096, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0); }";
    let report = Package::library(&newest(), source).report("dub-valgrind").exits(69);
    let report = report.gives(&["cart:2 passed", "cart:3 passed", "cart:4 not-run"]);
    report.ran.says("memory mappings").does_not_say("install a newer");
}
