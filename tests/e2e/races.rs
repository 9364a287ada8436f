//! `thread`, helgrind and DRD: silent on correct programs, and blind to no race for that.

mod hangs;
mod schedules;

use crate::harness::{Package, Toolchain, every_compiler, newest, toolchains};

const DETECTORS: [(&str, i32); 3] =
    [("dub-sanitize thread", 66), ("dub-valgrind helgrind", 99), ("dub-valgrind drd", 99)];

/// The fixture, less the modules that a test has no use for.
fn races(toolchain: &Toolchain, without: &[&str]) -> Package {
    let package = Package::fixture(toolchain, "races");
    for module in without {
        std::fs::remove_file(package.root.join(format!("source/{module}.d"))).unwrap();
    }
    package
}

/// `source` as module `cart`, with the fixture's helpers imported on its first line.
fn with_helpers(toolchain: &Toolchain, source: &str) -> Package {
    races(toolchain, &["sound", "messages", "racy", "misuse", "fences", "room"])
        .with("source/cart.d", format!("import helpers; {source}"))
}

fn gives_every_verdict(command: &str, exit: i32, without: &[&str]) {
    for toolchain in toolchains() {
        let package = races(&toolchain, without);
        let report = package.report(command).exits(exit).agrees_with_comments(&package);
        assert_eq!(report.json["checkers"][0]["unchecked"], serde_json::json!([]));
    }
}

#[test]
fn thread_tells_races_from_correct_programs() {
    gives_every_verdict("dub-sanitize thread", 66, &[]);
}

#[test]
fn helgrind_tells_races_from_correct_programs() {
    gives_every_verdict("dub-valgrind helgrind", 99, &["fences"]);
}

#[test]
fn drd_tells_races_from_correct_programs() {
    gives_every_verdict("dub-valgrind drd", 99, &["fences"]);
}

#[test]
fn daemon_threads_outlive_the_tests_in_peace() {
    let source = "import core.sync.condition, core.sync.mutex, core.thread, std.concurrency;
        void daemon(void delegate() job) { auto thread = new Thread(job); thread.isDaemon = true; thread.start(); pause(); }
        unittest { daemon({ for (;;) { litter!Object; pause(1); } }); }
        unittest { auto never = new Condition(new Mutex); daemon({ synchronized (never.mutex) for (;;) never.wait(1.msecs); }); }
        unittest { int ticks; auto lock = new Object; daemon({ for (;;) synchronized (lock) { ticks++; pause(1); } }); }
        unittest { daemon({ thisTid; receive((int) {}); }); }";
    for toolchain in toolchains() {
        let package = with_helpers(&toolchain, source);
        for (command, _) in DETECTORS {
            package.run(command).exits(0).says("4 passed");
        }
    }
}

#[test]
fn thread_takes_memory_in_step_with_the_depth_of_a_recursion() {
    let source = "import core.stdc.stdlib, core.sys.posix.sys.resource;
        struct Node { Node* next; }
        Node* build(int n) { if (!n) return null; free(malloc(8)); auto node = new Node; node.next = build(n - 1); return node; }
        unittest { assert(build(20_000)); rusage used; getrusage(RUSAGE_SELF, &used); assert(used.ru_maxrss < 200_000); }";
    for toolchain in toolchains() {
        Package::library(&toolchain, source).run("dub-sanitize thread").exits(0);
    }
}

#[test]
fn gdc_is_silent_on_correct_programs_and_says_what_it_misses() {
    let package = races(&every_compiler().pop().unwrap(), &["racy"]);
    let report = package.report("dub-sanitize thread").exits(66).agrees_with_comments(&package);
    let unchecked = report.json["checkers"][0]["unchecked"].as_array().unwrap();
    assert!(matches!(&unchecked[..], [only] if only.as_str().unwrap().contains("a delegate captures")));
}

#[test]
fn druntimes_locks_order_nothing_when_the_program_has_the_same_atomics() {
    let source = "import core.atomic, core.thread; __gshared int count; shared size_t word;
        void use() { cas(&word, size_t(0), size_t(1)); atomicStore(word, atomicLoad(word)); atomicStore!(MemoryOrder.rel)(word, size_t(0)); }
        unittest { inTurn({ count++; litter!Object; }, { litter!Object; count++; }); }
        unittest { auto first = new Thread({ count++; }).start(); pause(100); inParallel({ count++; }); first.join(); }";
    for toolchain in every_compiler() {
        with_helpers(&toolchain, source).report("dub-sanitize thread").gives(&["cart:3 race", "cart:4 race"]);
    }
}

#[test]
fn the_choice_of_collector_changes_no_verdict() {
    let source = "import core.memory : GC; __gshared int count;
        unittest { thrice({ foreach (i; 0 .. 300) { auto a = new int[i + 1]; a[] = i; if (i % 100 == 0) GC.collect(); } }); }
        unittest { twice({ litter!Object; count++; }); }";
    let verdicts = ["cart:2 passed", "cart:3 race"];
    for (command, exit) in &DETECTORS[..2] {
        with_helpers(&newest(), source)
            .report(&format!("{command} --gc stock"))
            .exits(*exit)
            .gives(&verdicts);
        for choice in ["gc:precise parallel:4", "gc:manual", "fork:1"] {
            let options = format!("\nextern (C) __gshared string[] rt_options = [\"gcopt={choice}\"];");
            with_helpers(&newest(), &format!("{source}{options}"))
                .report(command)
                .exits(*exit)
                .gives(&verdicts);
        }
    }
}

#[test]
fn races_are_found_without_druntime() {
    let source = "import core.stdc.string, core.sys.posix.pthread, core.sys.posix.unistd;
        struct Big { int[64] numbers; } __gshared Big big; __gshared int guarded; __gshared pthread_mutex_t lock;
        extern (C) void* add(void*) { pthread_mutex_lock(&lock); guarded++; pthread_mutex_unlock(&lock); return null; }
        extern (C) void* copy(void*) { Big fresh; big = fresh; usleep(100_000); return null; }
        void twice(alias job)() { pthread_t[2] both; foreach (ref one; both) { pthread_create(&one, null, &job, null); usleep(30_000); } foreach (one; both) pthread_join(one, null); }
        unittest { pthread_mutex_init(&lock, null); twice!add; }
        unittest { twice!copy; }";
    for (command, exit) in DETECTORS {
        let package = Package::library(&newest(), source)
            .with("dub.sdl", "name \"shop\"\ntargetType \"library\"\nbuildOptions \"betterC\"\n");
        package.report(command).exits(exit).gives(&["cart:6 passed", "cart:7 race"]);
    }
}

#[test]
fn a_suspended_fiber_is_not_in_its_callers_stack() {
    let source = "import core.thread : Fiber; __gshared int count;
        void inFiber() { Fiber.yield(); }
        void bump() { new Fiber(&inFiber).call(); count++; }
        unittest { twice({ bump(); }); }";
    for toolchain in toolchains() {
        let report = with_helpers(&toolchain, source).report("dub-sanitize thread").gives(&["cart:4 race"]);
        let frames = report.tests[0].findings[0]["stacks"][0]["frames"].as_array().unwrap();
        assert_eq!((&frames[0]["line"], &frames[1]["line"]), (&3.into(), &4.into()));
        assert!(frames.iter().all(|frame| frame["function"] != "cart.inFiber"));
    }
}

#[test]
fn a_race_names_the_locks_held_and_the_test_that_started_each_thread() {
    let source = "import core.thread; __gshared int level; __gshared Baton done;
        unittest { done = Baton.make; new Thread({ pause(); level = 1; done.pass(); pause(200); }).start(); }
        unittest { done.await(); synchronized level = 2; }";
    for toolchain in toolchains() {
        with_helpers(&toolchain, source)
            .run("dub-sanitize thread")
            .exits(66)
            .says("write by the main thread, holding the lock M")
            .says("holding no lock")
            .says("started here, by the test cart.unittest@2");
    }
}

#[test]
fn a_prebuilt_binary_has_its_race_found_amid_druntimes_noise() {
    let source = "import core.memory : GC; import std.concurrency, std.exception, std.stdio; __gshared int count;
        unittest { thrice({ litter!Object; writeln(collectException(enforce(false)).line); synchronized count++; }); }
        unittest { spawn({ foreach (i; 0 .. 9) ownerTid.send(i); }); foreach (i; 0 .. 9) receiveOnly!int; }
        unittest { twice({ litter!Object; writeln(); count++; }); }
        unittest { thrice({ foreach (i; 0 .. 200) { auto a = new int[20]; a[] = i; if (i % 50 == 0) GC.collect(); } }); }
        unittest { import std.parallelism; auto job = task({ count++; }); job.executeInNewThread(); while (!job.done) pause(); count++; }
        unittest { __gshared Object late; twice({ assert(initOnce!late(new Object)); }); }
        void main() {}";
    for toolchain in toolchains() {
        let package = with_helpers(&toolchain, source);
        package.run("ldc2 -g -unittest -of=tests source/cart.d source/helpers.d").exits(0);
        for detector in ["helgrind", "drd"] {
            let report = package.report(&format!("dub-valgrind {detector} --binary tests")).exits(99);
            let charged = report.tests.iter().flat_map(|test| &test.findings);
            let all = charged.chain(report.json["findings"].as_array().unwrap());
            let lines: std::collections::BTreeSet<_> = all.map(|finding| finding["line"].as_u64()).collect();
            assert_eq!(lines, [Some(4)].into(), "{}", report.ran);
            report.ran.says("unchecked: races on GC memory");
        }
    }
}
