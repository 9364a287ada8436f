//! Failures that involve more than one test, and the rerun lines that bring them back.

use crate::harness::{Package, Ran, every_compiler, newest};

fn rerun_lines(ran: &Ran) -> Vec<&str> {
    ran.stdout.lines().filter_map(|line| line.trim().strip_prefix("rerun: ")).collect()
}

#[test]
fn bisect_finds_every_earlier_test_that_a_failure_needs() {
    let source = "int level;
unittest {}
unittest { level++; }
unittest {}
unittest { level++; }
unittest {}
unittest { assert(level < 2); }
unittest { assert(false); }
";
    let package = Package::library(&newest(), source);
    let ran = package.run("dub-sanitize address --bisect").exits(1);
    let ran = ran.says("fails only after cart:3 and cart:5").says("fails by itself too");
    assert_eq!(
        rerun_lines(&ran),
        ["dub-sanitize address cart:3 cart:5 cart:7", "dub-sanitize address cart:8"]
    );
    package.report(rerun_lines(&ran)[0]).exits(1).gives(&["cart:3 passed", "cart:5 passed", "cart:7 failed"]);
}

#[test]
fn the_rerun_line_of_a_shuffled_run_keeps_the_order() {
    let source = format!(
        "bool used;\nunittest {{ assert(!used); }}\n{}unittest {{ used = true; }}\n",
        "unittest {}\n".repeat(8)
    );
    let package = Package::library(&newest(), &source);
    let ran = package
        .run("dub-sanitize address --shuffle=1 --repeat 20 --bisect")
        .exits(1)
        .says("only after cart:11");
    let once = rerun_lines(&ran)[0].replace("--repeat=20", "");
    package.report(&once).exits(1).gives(&["cart:2 failed", "cart:11 passed"]);
}

#[test]
fn a_finding_names_the_test_whose_block_or_thread_it_involves() {
    let source = "import core.atomic, core.stdc.stdlib, core.thread;
__gshared int* block; __gshared int count; shared bool done;
unittest { block = cast(int*) malloc(4); free(block); }
unittest {}
unittest { if (block) *block = 1; }
unittest { new Thread({ while (!atomicLoad!(MemoryOrder.raw)(done)) { count++; Thread.sleep(1.msecs); } }).start(); }
unittest { foreach (i; 0 .. 50) { count++; Thread.sleep(1.msecs); } atomicStore(done, true); }
";
    for toolchain in every_compiler() {
        let package = Package::library(&toolchain, source);
        for (command, other, rerun) in [
            ("address --skip cart:6", "cart:3", "dub-sanitize address cart:3 cart:5"),
            ("thread --skip cart:3", "cart:6", "dub-sanitize thread cart:6 cart:7"),
        ] {
            let ran = package.run(&format!("dub-sanitize {command}")).exits(66);
            let ran = ran.says(&format!("involves the earlier test {other}"));
            assert_eq!(rerun_lines(&ran), [rerun]);
            package.run(rerun).exits(66);
        }
    }
}

#[test]
fn a_dependence_is_hinted_at_only_where_tests_share_a_variable() {
    let package = Package::library(
        &newest(),
        "import std.stdio;\nclass C {}\nimmutable int[] all = [1];\nunittest {}\nunittest { assert(!new C || !all); }\n",
    );
    package.write("source/stock.d", "__gshared int[string] items;\n");
    package.write("source/filler.d", "import stock;\nunittest { items[`a`] = 1; }\n");
    package.write("source/user.d", "import stock;\nunittest { assert(`a` in items); }\n");
    package.write("source/zealot.d", "import stock;\nunittest { assert(`a` in items); }\n");
    let report = package.report("dub-isolate").exits(1);
    let is_hinted = |id| report.test(id).reason.as_ref().unwrap().contains("may depend on");
    assert!(!is_hinted("cart:5") && (is_hinted("user:2") || is_hinted("zealot:2")), "{}", report.ran);
}
