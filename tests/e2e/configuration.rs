//! `dub-sanitize.toml`, our suppressions and the tools' own, and `--accept`.

use crate::harness::{Package, every_compiler, examples, newest};

const CONFIG: &str = "dub-sanitize.toml";

const LEAKS: &str = "import core.stdc.stdlib;
void lose(size_t size) { foreach (_; 0 .. 20) cast(void) malloc(size); }
unittest { lose(64); }
@(\"slow\") unittest {}
";
const RACE: &str = "import core.thread;
__gshared int count;
void bump() { count++; }
unittest { auto thread = new Thread(&bump).start(); Thread.sleep(100.msecs); bump(); thread.join(); }
";

fn entry(category: &str, function: &str) -> String {
    format!("[[suppress]]\ncategory = \"{category}\"\nstack = [\"{function}\"]\nreason = \"known\"\n")
}

#[test]
fn the_file_sets_defaults_that_flags_override() {
    let config = "kinds = [\"address\"]\nskip = [\"slow\"]\n[address]\nleaks = false\n";
    let package = Package::library(&newest(), LEAKS).with(CONFIG, config);
    package.report("dub-sanitize").exits(0).gives(&["cart:3 passed", "cart:4 skipped"]);
    package.report("dub-sanitize --leaks").exits(66).gives(&["cart:3 leak", "cart:4 skipped"]);
    package.report("dub-sanitize leak").exits(66).gives(&["cart:3 leak", "cart:4 skipped"]);
    package.report("dub-sanitize address slow").exits(0).gives(&["cart:4 passed"]);

    package.write(CONFIG, "[address]\n\nleeks = false\n");
    let ran = package.report("dub-sanitize").exits(2).ran;
    ran.says("dub-sanitize.toml:3:1: unknown key `leeks`").says("did you mean `leaks`?");
}

#[test]
fn the_manuals_examples_work() {
    let package = Package::library(&newest(), LEAKS).with(CONFIG, examples("configuration", "toml").concat());
    package.follow("configuration");
}

#[test]
fn one_entry_serves_every_checker_and_unused_ones_are_named() {
    let config = [entry("leak", "cart.lose"), entry("leak", "cart.gone"), entry("race", "cart.b*")].concat();
    let package = Package::library(&newest(), LEAKS).with(CONFIG, &config);
    for command in ["dub-sanitize address", "dub-valgrind"] {
        let report = package.report(command).exits(0).gives(&["cart:3 passed", "cart:4 passed"]);
        let uses = report.json["suppressions"].as_array().unwrap();
        assert_eq!(Vec::from_iter(uses.iter().map(|used| used["matches"].as_u64().unwrap())), [1, 0]);
        report.ran.says("1 finding suppressed").says("dub-sanitize.toml:5 matched nothing");
    }
    package.run("dub-sanitize address slow").exits(0).does_not_say("matched nothing");

    let package = Package::library(&newest(), RACE).with("known.toml", config);
    for command in ["dub-sanitize thread", "dub-valgrind helgrind"] {
        package
            .run(&format!("{command} -v --suppressions known.toml"))
            .exits(0)
            .says("known.toml:9 suppressed");
    }
}

#[test]
fn a_test_cut_short_by_a_suppressed_finding_is_skipped() {
    let source = "import core.stdc.stdlib;
        void spoil() { auto p = cast(int*) malloc(4); free(p); *p = 1; }
        unittest { spoil(); assert(false); }
        unittest {}";
    let package = Package::library(&newest(), source).with(CONFIG, entry("memory", "cart.spoil"));
    package.report("dub-sanitize address").exits(0).gives(&["cart:3 skipped", "cart:4 passed"]);
    package.report("dub-sanitize address cart:3").exits(4);
    // memcheck goes on, so there the test's own failure shows.
    package.report("dub-valgrind").exits(1).gives(&["cart:3 failed", "cart:4 passed"]);
}

#[test]
fn accepted_findings_pass_after_a_shift_and_new_ones_fail() {
    for toolchain in every_compiler() {
        let package =
            Package::library(&toolchain, LEAKS).with(CONFIG, "# Ours.\ntimeout = \"5m\" # slow CI\n");
        package.run("dub-sanitize address").exits(66);
        package.run("dub-sanitize address --accept").exits(0).says("as 1 suppression");
        let accepted = package.read(CONFIG);
        assert!(accepted.starts_with("# Ours.\ntimeout = \"5m\" # slow CI\n\n[[suppress]]"), "{accepted}");

        package.write("source/cart.d", format!("\n\n{LEAKS}unittest {{ lose(128); }}\n"));
        let verdicts = ["cart:5 passed", "cart:6 passed", "cart:7 leak"];
        package.report("dub-sanitize address").exits(66).gives(&verdicts);
        package.run("dub-sanitize address --skip cart:7 --accept").exits(0);
        assert_eq!(package.read(CONFIG), accepted);
    }
}

#[test]
fn what_one_checker_accepts_another_passes() {
    for (source, first, second) in [
        (LEAKS, "dub-sanitize address", "dub-valgrind"),
        (RACE, "dub-sanitize thread", "dub-valgrind helgrind"),
    ] {
        let package = Package::library(&newest(), source);
        package.run(&format!("{first} --accept")).exits(0);
        package.run(second).exits(0).says("suppressed");
    }
}

#[test]
fn a_programs_accepted_leak_leaves_its_own_exit_code() {
    let package = Package::empty(&newest())
        .with("dub.sdl", "name \"shop\"\n")
        .with("source/app.d", format!("{LEAKS}int main() {{ lose(8); return 7; }}"));
    package.run("dub-sanitize address --run").exits(66);
    package.run("dub-sanitize address --run --accept").exits(7);
    package.run("dub-sanitize address --run").exits(7).says("suppressed");
}

#[test]
fn native_files_work_under_a_sanitizer_and_under_valgrind() {
    let package = Package::library(
        &newest(),
        &format!("{LEAKS}unittest {{ foreach (_; 0 .. 20) cast(void) malloc(9); }}"),
    )
    .with("lsan.supp", "# known\nleak:lose\n")
    .with("memcheck.supp", "{\n known\n Memcheck:Leak\n fun:malloc\n ...\n fun:_D4cart4lose*\n}\n")
    .with(CONFIG, "[memcheck]\nsuppressions = [\"memcheck.supp\"]\n");
    let verdicts = ["cart:3 passed", "cart:4 passed", "cart:5 leak"];
    package.report("dub-sanitize address --suppressions lsan.supp").exits(66).gives(&verdicts);
    package.report("dub-valgrind").exits(99).gives(&verdicts);
    package.run("dub-sanitize address --suppressions missing.supp").exits(2).says("missing.supp");
    package.run("dub-valgrind --suppressions lsan.supp").exits(2).says("not a Valgrind suppression file");
    package.run("dub-valgrind --suppressions missing.supp").exits(2).says("missing.supp");
}

#[test]
fn an_accepted_leak_hides_what_it_holds_but_no_cycle_beside_it() {
    let source = |more: &str| {
        format!(
            "import core.stdc.stdlib; struct Link {{ void* next; int[4] inside; }}
            Link* link(void* next) {{ auto made = cast(Link*) malloc(Link.sizeof); made.next = next; return made; }}
            void chain() {{ auto tail = link(null);
                link(link(tail)); }}
            void heldRing() {{ auto last = link(null); last.next = link(last);
                link(last); }}
            void ring() {{ auto last = link(null); last.next = &link(&last.inside).inside; }}
            unittest {{ foreach (_; 0 .. 20) {{ chain(); heldRing(); }}
                {more} }}"
        )
    };
    for (command, exit) in [("dub-sanitize address", 66), ("dub-sanitize leak", 66), ("dub-valgrind", 99)] {
        let package = Package::library(&newest(), &source(""));
        package.run(&format!("{command} --accept")).exits(0).says("as 2 suppressions");
        package.run(command).exits(0);
        package.write("source/cart.d", source("foreach (_; 0 .. 20) ring();"));
        package.run(command).exits(exit).says("cart.ring").does_not_say("cart.chain");
    }
}

#[test]
fn an_accepted_error_inside_phobos_hides_no_other_that_memcheck_merges_with_it() {
    let source = |more: &str| {
        format!(
            "import core.stdc.stdlib, std.format;
            char[] make() {{ auto text = (cast(char*) malloc(4))[0 .. 4]; text[] = 'x'; return text; }}
            void stale() {{ auto text = make(); free(text.ptr); format(\"%s\", text).length.report; }}
            void beyond() {{ auto text = make(); format(\"%s\", text.ptr[4 .. 8]).length.report; free(text.ptr); }}
            void report(size_t) {{}}
            unittest {{ stale();
                {more} }}"
        )
    };
    let package = Package::library(&newest(), &source(""));
    package.run("dub-valgrind --accept").exits(0);
    package.run("dub-valgrind").exits(0);
    package.write("source/cart.d", source("beyond();"));
    package.run("dub-valgrind").exits(99).says("Valgrind shows only the first");
    package.run("dub-valgrind --accept").exits(0);
    package.run("dub-valgrind").exits(0);
}

#[test]
fn no_argument_for_valgrind_turns_reports_off_unannounced() {
    let package = Package::library(&newest(), LEAKS);
    for argument in ["--tool=helgrind", "--leak-check=no", "--memcheck:show-leak-kinds=none", "true"] {
        package.write(CONFIG, format!("valgrind-args = [\"{argument}\"]"));
        package.run("dub-valgrind").exits(2).says(argument);
    }
    package.write(CONFIG, "valgrind-args = [\"--undef-value-errors=no\"]");
    package.run("dub-valgrind").exits(99).says("--undef-value-errors=no, which may hide findings");
}

#[test]
fn the_configured_dub_configuration_applies_where_it_fits() {
    let recipe = "name \"shop\"\nsubPackage \"part\"\nconfiguration \"library\" {\n}\n\
                  configuration \"strict\" {\nversions \"Strict\"\n}\n";
    let package = Package::library(&newest(), "unittest { version (Strict) assert(false); }\n")
        .with("dub.sdl", recipe)
        .with("part/dub.sdl", "name \"part\"\n")
        .with("part/source/part.d", "unittest {}\n")
        .with("dub-sanitize.toml", "config = 'strict'\n");
    package.report("dub-isolate --workspace").exits(1).gives(&["cart:1 failed", "part:1 passed"]);
    package.report("dub-isolate -c library").exits(0);
    package.write("dub-sanitize.toml", "config = 'strikt'\n");
    package.run("dub-isolate").exits(2).says("strikt");
}
