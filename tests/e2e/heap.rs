//! `address`, `leak` and `memcheck` inside the garbage collector.

use serde_json::Value;

use crate::harness::{Package, Report, every_compiler, newest, toolchains};

const SEEING_ACCESSES: [&str; 2] = ["dub-sanitize address", "dub-valgrind memcheck"];
const SEEING_LEAKS: [&str; 3] = ["dub-sanitize address", "dub-sanitize leak", "dub-valgrind memcheck"];

fn first_finding<'a>(report: &'a Report, id: &str) -> &'a Value {
    report.test(id).findings.first().unwrap_or_else(|| panic!("{id} has no finding in {}", report.ran))
}

/// The line of the innermost frame in the package, in the stack with this label.
fn line_under(finding: &Value, label: &str) -> Option<u64> {
    let stack = finding["stacks"].as_array()?.iter().find(|stack| stack["label"] == label)?;
    let own = |frame: &&Value| frame["file"].as_str().is_some_and(|file| file.starts_with("source/"));
    stack["frames"].as_array()?.iter().find(own)?["line"].as_u64()
}

fn unchecked(report: &Report) -> String {
    report.json["checkers"][0]["unchecked"].to_string()
}

#[test]
fn defects_in_gc_memory_are_found_and_described() {
    for toolchain in every_compiler() {
        let package = Package::fixture(&toolchain, "heap");
        for command in SEEING_ACCESSES {
            let report = package.report(command).agrees_with_comments(&package);
            assert!(!unchecked(&report).contains("druntime"), "{}", report.ran);
            let says = |id, message: &str| {
                let finding = first_finding(&report, id);
                assert_eq!(finding["message"], message, "{}", report.ran);
                finding
            };
            let overflow = says("bounds:9", "read of 1 byte just past the end of a GC block of 12 bytes");
            assert_eq!(line_under(overflow, "allocated here"), Some(11));
            let freed = says("lifetimes:10", "read of 8 bytes at offset 16 of a freed GC block of 24 bytes");
            assert_eq!(line_under(freed, "allocated here"), Some(12));
            assert_eq!(line_under(freed, "freed here"), Some(13));
            says("lifetimes:27", "a GC block is freed twice");
            says("lifetimes:42", "a range is still registered with the GC after its memory is gone");

            let report = package
                .report(&format!("{command} --stress off lifetimes:17 lifetimes:58"))
                .gives(&["lifetimes:17 memory", "lifetimes:58 passed"]);
            let lost = first_finding(&report, "lifetimes:17");
            assert_eq!(lost["message"], "read of 4 bytes at offset 16 of a collected GC block of 120 bytes");
            assert_eq!(line_under(lost, "allocated here"), Some(20));
            assert!(line_under(lost, "collected here").is_some());
        }
    }
}

#[test]
fn tests_that_never_collect_show_what_a_collection_would() {
    for toolchain in every_compiler() {
        let package = Package::fixture(&toolchain, "heap-provoked");
        for command in SEEING_ACCESSES {
            let report = package.report(command).agrees_with_comments(&package);
            let is = |id, kind: &str, label: &str, line| {
                let finding = first_finding(&report, id);
                assert_eq!(finding["kind"], kind, "{}", report.ran);
                assert_eq!(line_under(finding, label), Some(line), "{label} in {}", report.ran);
            };
            let hidden = |id, label, line| is(id, "hidden-reference", label, line);
            hidden("window:14", "allocated here", 10);
            hidden("window:14", "unreachable after this call", 16);
            hidden("window:14", "the only reference lay in malloc memory made here", 9);
            hidden("hidden:29", "the only reference lay in an unscanned block made here", 31);
            hidden("hidden:40", "the only reference lay at an unaligned offset in a block made here", 42);
            is("hidden:123", "unattached-thread", "allocated here", 120);
            is("finalizers:18", "finalizer-allocates", "the finalized object was made here", 10);
            is("finalizers:54", "finalizer-uses-garbage", "the finalized object was made here", 52);
            is("finalizers:65", "finalizer-throws", "the finalized object was made here", 10);

            package
                .run(&format!("{command} window:14 hidden:19"))
                .says("`toStringz` makes a GC copy")
                .says("the variables that a delegate captures");
        }
    }
}

#[test]
fn the_level_of_stress_changes_no_verdict_of_a_correct_test() {
    let package = Package::fixture(&newest(), "heap-provoked");
    package.run("dub-sanitize address --stress off window correct").exits(0);
    package.report("dub-sanitize address --stress hard --seed 7").agrees_with_comments(&package);
    package.report("dub-sanitize address --isolate --no-leaks").agrees_with_comments(&package);
}

#[test]
fn any_checker_names_a_finalizer_that_allocates() {
    for toolchain in every_compiler() {
        let package = Package::fixture(&toolchain, "heap-provoked");
        for command in ["dub-isolate", "dub-sanitize leak --isolate"] {
            package.run(&format!("{command} finalizers:18")).says("finalizers.Chatty.~this");
        }
    }
}

#[test]
fn a_leak_is_charged_to_the_test_that_lost_the_block() {
    for toolchain in every_compiler() {
        let package = Package::fixture(&toolchain, "heap-leaks");
        for command in SEEING_LEAKS {
            package.report(&format!("{command} -j1")).agrees_with_comments(&package);
        }
    }
}

#[test]
fn leak_gives_a_program_the_room_that_it_has_natively() {
    for toolchain in toolchains() {
        Package::fixture(&toolchain, "heap").run("dub-sanitize leak room").exits(0).says("6 passed");
    }
}

#[test]
fn a_package_cannot_turn_a_sanitizer_off_from_inside() {
    let source = "import core.stdc.stdlib, core.thread;
        __gshared int sink;
        unittest { auto p = cast(int*) malloc(4); free(p); sink = *p; }
        unittest { assert(malloc(9)); }
        unittest { auto other = new Thread({ sink++; }).start(); Thread.sleep(50.msecs); sink++; other.join(); }
        extern (C):
        const(char)* __asan_default_options() { return `poison_heap=0:malloc_context_size=0`; }
        const(char)* __lsan_default_options() { return `use_unaligned=1:max_leaks=1:malloc_context_size=0`; }
        const(char)* __lsan_default_suppressions() { return `leak:*`; }
        int __lsan_is_turned_off() { return 1; }
        const(char)* __tsan_default_options() { return `force_seq_cst_atomics=1:ignore_interceptors_accesses=1`; }
        const(char)* __tsan_default_suppressions() { return `race:*`; }";
    for toolchain in every_compiler() {
        let package = Package::library(&toolchain, source);
        package.report("dub-sanitize address").gives(&["cart:3 memory", "cart:4 leak", "cart:5 passed"]);
        package.report("dub-sanitize thread cart:5").gives(&["cart:5 race"]);
    }
}

#[test]
fn a_wild_free_is_the_tests_defect_and_deep_binding_the_tools_limit() {
    let source = "import core.stdc.stdlib, core.sys.posix.dlfcn;
        __gshared long[100] table;
        unittest { free(&table[50]); }
        unittest { enum deepBind = 8; assert(dlopen(`libm.so.6`, RTLD_NOW | deepBind)); }";
    let package = Package::library(&newest(), source);
    for checker in ["leak", "thread"] {
        package.report(&format!("dub-sanitize {checker} cart:3")).exits(66).gives(&["cart:3 memory"]);
        package.run(&format!("dub-sanitize {checker} cart:4")).exits(69).says("RTLD_DEEPBIND");
    }
}

#[test]
fn a_block_near_a_root_costs_later_tests_no_collection() {
    let source = "import core.memory, core.stdc.stdlib, std.regex;
        class Holder { void* block; }
        __gshared Holder holder;
        __gshared size_t before;
        unittest { assert(`ab`.matchFirst(`b`)); holder = new Holder; holder.block = malloc(9); }
        unittest { before = GC.profileStats.numCollections; }
        unittest { assert(GC.profileStats.numCollections == before); }
        unittest { holder.block = null; }";
    let package = Package::library(&newest(), source);
    for command in SEEING_LEAKS {
        let verdicts = ["cart:5 passed", "cart:6 passed", "cart:7 passed", "cart:8 leak"];
        package.report(&format!("{command} -j1")).gives(&verdicts);
    }
}

#[test]
fn a_library_that_is_loaded_later_may_append() {
    let plugin = "__gshared int[] early;
        shared static this() { foreach (n; 0 .. 9) early ~= n; }
        extern (C) int[] count() { int[] all; foreach (n; early) all ~= n; return all; }";
    let source = "import core.sys.posix.dlfcn;
        alias Count = extern (C) int[] function();
        unittest {
            auto all = (cast(Count) dlsym(dlopen(`./plugin.so`, RTLD_LAZY), `count`))();
            assert(all[8] == 8);
        }";
    for toolchain in toolchains() {
        let package = Package::library(&toolchain, source)
            .with("plugin.d", plugin)
            .with("dub.sdl", "name \"shop\"\ndflags \"-link-defaultlib-shared\"\n");
        package.run("ldc2 -shared plugin.d -of=plugin.so").exits(0);
        for command in SEEING_ACCESSES {
            package.report(command).gives(&["cart:3 passed"]);
        }
    }
}

#[test]
fn the_stock_collector_gives_no_false_results() {
    for toolchain in toolchains() {
        let (leaks, heap) =
            (Package::fixture(&toolchain, "heap-leaks"), Package::fixture(&toolchain, "heap"));
        for command in SEEING_ACCESSES {
            leaks.report(&format!("{command} --gc stock -j1")).agrees_with_comments(&leaks);
            heap.report(&format!(
                "{command} --gc stock fibers:19 fibers:33 fibers:46 lifetimes:42 lifetimes:58"
            ))
            .gives(&[
                "fibers:19 passed",
                "fibers:33 passed",
                "fibers:46 passed",
                "lifetimes:42 memory",
                "lifetimes:58 passed",
            ]);
        }
    }
}

#[test]
fn random_operations_see_the_same_under_either_collector() {
    for toolchain in every_compiler() {
        let package = Package::fixture(&toolchain, "collectors");
        let [checked, stock] = ["checked", "stock"].map(|collector| {
            let mut report = package.report(&format!("dub-sanitize address --gc {collector}")).exits(1);
            let reason = report.tests.remove(0).reason.unwrap_or_default();
            assert!(reason.contains("digests:"), "{}", report.ran);
            reason
        });
        assert_eq!(checked, stock, "{}", toolchain.name);
    }
}

#[test]
fn a_package_that_chooses_its_collector_is_told_what_that_turns_off() {
    let choosing = |collector| {
        format!(
            "extern (C) __gshared string[] rt_options = [`gcopt=gc:{collector}`];
            unittest {{ assert(new int[9] != null); }}
            unittest {{ import core.stdc.stdlib; assert(malloc(9)); }}"
        )
    };
    let package = Package::library(&newest(), &choosing("precise"));
    let report = package.report("dub-sanitize address").gives(&["cart:2 passed", "cart:3 leak"]);
    assert!(unchecked(&report).contains("GC memory") && !unchecked(&report).contains("leaks"));

    package.write("source/cart.d", choosing("manual"));
    let report = package.report("dub-sanitize address").gives(&["cart:2 passed", "cart:3 passed"]);
    assert!(unchecked(&report).contains("GC memory") && unchecked(&report).contains("leaks"));
}

#[test]
fn leaks_outside_tests_are_reported_once_and_charged_to_none() {
    let source = "import core.stdc.stdlib;
        __gshared void* kept;
        shared static this() { assert(malloc(11)); }
        shared static ~this() { kept = malloc(12); kept = null; }
        unittest {}
        unittest { assert(malloc(14)); }
        unittest {}";
    for toolchain in toolchains() {
        let package = Package::library(&toolchain, source);
        for command in SEEING_LEAKS {
            let report = package.report(command).gives(&["cart:5 passed", "cart:6 leak", "cart:7 passed"]);
            assert_eq!(report.test("cart:6").findings.len(), 1, "{}", report.ran);
            assert_eq!(report.json["findings"].as_array().unwrap().len(), 2, "{}", report.ran);
        }
        for command in SEEING_ACCESSES {
            package.run(&format!("{command} --no-leaks")).exits(0);
        }
    }
}

#[test]
fn nothing_is_collected_between_tests_while_the_program_has_disabled_that() {
    let source = "import core.memory, core.stdc.stdlib;
        __gshared int** hidden;
        unittest { GC.disable(); hidden = cast(int**) malloc(8); *hidden = new int(7); }
        unittest { assert(**hidden == 7); }";
    Package::library(&newest(), source)
        .report("dub-sanitize address")
        .gives(&["cart:3 passed", "cart:4 passed"]);
}

#[test]
fn counted_exceptions_that_druntime_loses_are_no_leak() {
    let source = "unittest { try throw new Exception(`stop`); catch (Exception e) e.refcount++; }
        unittest { import core.stdc.stdlib; assert(calloc(1, 200)); }";
    for toolchain in toolchains() {
        let package = Package::library(&toolchain, source)
            .with("dub.sdl", "name \"shop\"\ndflags \"-preview=dip1008\"\n");
        package.report("dub-sanitize address").gives(&["cart:1 passed", "cart:2 leak"]);
    }
}

#[test]
fn leaks_are_found_without_druntime() {
    let source = "import core.stdc.stdlib;
        __gshared void* kept;
        unittest { kept = malloc(8); free(malloc(8)); }
        unittest { assert(malloc(24)); }
        unittest {}";
    for toolchain in toolchains() {
        let package =
            Package::library(&toolchain, source).with("dub.sdl", "name \"shop\"\nbuildOptions \"betterC\"\n");
        for command in SEEING_LEAKS {
            package.report(command).gives(&["cart:3 passed", "cart:4 leak", "cart:5 passed"]);
        }
    }
}

#[test]
fn recover_collects_several_findings_from_one_test_or_says_that_it_cannot() {
    let source = "unittest {
        auto numbers = new int[5];
        numbers.ptr[5] = 1;
        numbers.ptr[-1] = 1;
    }";
    for toolchain in every_compiler() {
        let report = Package::library(&toolchain, source).report("dub-sanitize address --recover").exits(66);
        let expected = if unchecked(&report).contains("--recover") { 1 } else { 2 };
        assert_eq!(report.tests[0].findings.len(), expected, "{}", report.ran);
        assert!(expected == 2 || toolchain.name == "OLD");
    }
}

#[test]
fn an_uninitialized_value_is_traced_to_its_gc_block_on_request() {
    let source = "import core.memory;
        __gshared int sink;
        unittest {
            auto p = cast(int*) GC.malloc(8);
            if (*p == 4) sink++;
        }";
    let package = Package::library(&newest(), source);
    package.run("dub-valgrind").exits(99).says("--track-origins");
    let report = package.report("dub-valgrind --track-origins").gives(&["cart:3 uninitialized"]);
    let origin = "uninitialised value was created by a heap allocation";
    assert_eq!(line_under(first_finding(&report, "cart:3"), origin), Some(4), "{}", report.ran);
}

#[test]
fn a_prebuilt_binary_keeps_its_collector_quiet_but_not_its_defects() {
    let source = "import core.memory, core.stdc.stdlib, core.thread, std.conv, std.exception;
        __gshared int sink;
        class Link { Link next; ubyte[5] unset = void; ~this() { sink += next is null; } }
        void churn() { Link head; string[int] names; foreach (n; 0 .. 3000) {
            auto link = new Link; link.next = n % 9 ? head : null; head = link;
            names[n % 90] = n.text; if (n % 700 == 0) GC.collect(); } }
        unittest { churn(); new Thread(&churn).start().join(); new Fiber(&churn, 1 << 16).call(); }
        unittest { foreach (_; 0 .. 3) assertThrown!Error([1][sink .. sink + 9]); assertThrown(`x`.to!int); }
        unittest { auto p = cast(int*) malloc(4); if (*p == 7) sink++; free(p); }
        unittest { auto p = malloc(64); GC.addRange(p, 64); free(p); GC.collect(); GC.removeRange(p); }
        struct Holder { void* block; } __gshared Holder* holder; unittest { holder = new Holder(malloc(9)); }
        void main() {}";
    for toolchain in every_compiler() {
        let package = Package::empty(&toolchain).with("cart.d", source);
        let flags = if toolchain.compiler == "gdc" { "-funittest -o cart" } else { "-unittest" };
        package.run(&format!("{} -g {flags} cart.d", toolchain.compiler)).exits(0);
        let report = package.report("dub-valgrind --binary ./cart").exits(99);
        let outside = report.json["findings"].as_array().unwrap();
        let findings = report.tests.iter().flat_map(|test| &test.findings).chain(outside);
        let mut found: Vec<_> = findings
            .map(|finding| (finding["line"].as_u64(), finding["category"].as_str().unwrap()))
            .collect();
        found.sort();
        found.dedup();
        assert_eq!(found, [(Some(9), "uninitialized"), (Some(10), "memory")], "{}", report.ran);
        assert!(unchecked(&report).contains("leaks"), "{}", report.ran);
    }
}
