//! The main job: a verdict for each test, and never a green run that checked nothing.

use crate::harness::{Package, every_compiler, newest, toolchains};

const USE_AFTER_FREE: &str = "import core.stdc.stdlib;
unittest {}
unittest { auto p = cast(int*) malloc(4); free(p); *p = 1; }
unittest {}
";
const PASS_FINDING_PASS: [&str; 3] = ["cart:2 passed", "cart:3 memory", "cart:4 passed"];

#[test]
fn a_race_between_two_clean_tests_is_charged_to_its_own() {
    for toolchain in every_compiler() {
        let package = Package::fixture(&toolchain, "demo");
        let report = package.report("dub-sanitize thread").exits(66).agrees_with_comments(&package);
        let race = &report.test("shop.cart:23").findings[0];
        assert_eq!((&race["file"], &race["line"]), (&"source/shop/cart.d".into(), &12.into()));
        assert_eq!(race["stacks"][0]["frames"][0]["function"], "shop.cart.Cart.add");
    }
}

#[test]
fn a_dependency_is_instrumented_too() {
    for toolchain in every_compiler() {
        let package = Package::library(&toolchain, "import stock;\nunittest { stale(); }\n")
            .with("dub.sdl", "name \"shop\"\ndependency \"stock\" path=\"stock\"\n")
            .with("stock/dub.sdl", "name \"stock\"\n")
            .with("stock/source/stock.d", "import core.stdc.stdlib;\nint stale() { auto p = cast(int*) malloc(4); free(p);\nreturn *p; }\n");
        let report = package.report("dub-sanitize address").exits(66).gives(&["cart:2 memory"]);
        let finding = &report.tests[0].findings[0];
        assert_eq!((&finding["file"], &finding["line"]), (&"stock/source/stock.d".into(), &3.into()));
    }
}

#[test]
fn a_run_that_checks_nothing_is_no_pass() {
    for toolchain in toolchains() {
        let package = Package::library(&toolchain, "int answer() { return 42; }\n");
        package.run("dub-sanitize address").exits(4).says("there are no tests");
        package.write(
            "source/cart.d",
            "struct noSanitize { string kind; }\n@noSanitize(\"address\") unittest {}\n",
        );
        package.run("dub-sanitize address").exits(4).says("every test was skipped");
        package.run("dub-sanitize leak --no-leaks").exits(2).says("would check nothing");
        package.run("dub-sanitize address nothing").exits(4).says("no test matches");
    }
}

#[test]
fn the_environment_hides_neither_tests_nor_findings() {
    for toolchain in toolchains() {
        let package =
            Package::library(&toolchain, &format!("{USE_AFTER_FREE}version (Extra) unittest {{}}\n"));
        let hiding = "ASAN_OPTIONS=poison_heap=0:exitcode=0:log_path=/dev/null:verbosity=0 LSAN_OPTIONS=detect_leaks=0";
        let report = package.report(&format!(
            "DFLAGS='-fsanitize=thread -O3 -d-version=Extra' {hiding} dub-sanitize address"
        ));
        let ran = report.exits(66).gives(&[&PASS_FINDING_PASS[..], &["cart:5 passed"]].concat()).ran;
        ran.says("ignored in DFLAGS").says("poison_heap=0").does_not_say("verbosity");
    }
    let package = Package::fixture(&newest(), "demo");
    package.report("TSAN_OPTIONS=report_bugs=0 dub-sanitize thread").exits(66);
}

#[test]
fn a_preloaded_allocator_is_no_way_to_pass() {
    let package = Package::library(&toolchains()[0], "unittest {}\n");
    package.run("dub-sanitize leak").exits(0);
    package.run("LD_PRELOAD=libc.so.6 dub-sanitize leak").exits(69).says("planted defect");
    package.run("LD_PRELOAD=libm.so.6 dub-sanitize leak").exits(0);
}

#[test]
fn the_packages_own_unittest_build_type_is_kept_even_if_it_optimises() {
    let recipe = "name \"shop\"\nbuildType \"unittest\" {\nbuildOptions \"unittests\" \"optimize\" \"inline\"\nversions \"Own\"\n}\n";
    for toolchain in every_compiler() {
        let package =
            Package::library(&toolchain, &format!("version (Own): {USE_AFTER_FREE}")).with("dub.sdl", recipe);
        package.report("dub-sanitize address").exits(66).gives(&PASS_FINDING_PASS);
    }
}

#[test]
fn a_test_that_exits_with_zero_has_not_passed() {
    for toolchain in toolchains() {
        let package =
            Package::library(&toolchain, "import core.stdc.stdlib;\nunittest { exit(0); }\nunittest {}\n");
        package.report("dub-sanitize address").exits(1).gives(&["cart:2 crashed", "cart:3 passed"]);
    }
}

#[test]
fn the_bare_command_runs_address_then_thread() {
    let report = Package::library(&newest(), "unittest {}\n").report("dub-sanitize").exits(0);
    let checkers: Vec<_> =
        report.json["tests"].as_array().unwrap().iter().map(|test| &test["checker"]).collect();
    assert_eq!(checkers, ["address", "thread"]);
}
