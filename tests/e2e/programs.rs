//! `--programs`: single-file programs as tests.

use std::collections::BTreeSet;

use crate::harness::{Package, Toolchain, every_compiler, newest};

const LIBRARY: &str = "import core.stdc.stdlib;
int* make() { return cast(int*) calloc(1, 4); }
void drop(int* p) { free(p); }
unittest { drop(make()); }
";

const CHECK: &str = "dub-sanitize address --programs tests/*.d";

/// Every program has the same name, as in most packages that have them.
fn program(code: &str) -> String {
    format!("/+ dub.sdl:\nname \"test\"\ndependency \"shop\" path=\"..\"\n+/\nimport cart;\n{code}\n")
}

fn package(toolchain: &Toolchain, programs: &[(&str, &str)]) -> Package {
    let package = Package::library(toolchain, LIBRARY);
    programs.iter().for_each(|(name, code)| package.write(format!("tests/{name}.d"), program(code)));
    package
}

#[test]
fn each_program_gets_one_verdict_beside_the_unittests() {
    for toolchain in every_compiler() {
        let package = package(
            &toolchain,
            &[
                (
                    "good",
                    "import std.file, std.process;\nvoid main() { drop(make()); assert(exists(`dub.sdl`) && `TMPDIR` !in environment); }",
                ),
                ("stale", "void main() { auto p = make(); drop(p); *p = 1; }"),
                ("leaky", "int main() { foreach (i; 0 .. 9) make(); return 0; }"),
                (
                    "early",
                    "shared static this() { import core.stdc.stdio, core.stdc.stdlib; puts(`no start`); exit(2); }\nvoid main() {}",
                ),
                ("wrong", "int main() { return 3; }"),
                ("broken", "void main() { missing(); }"),
            ],
        );
        package.write("tests/test", "the user's own");
        package.write("tests/plain.d", "void main() {}\n");
        let report = package.report(&format!("{CHECK} --junit all.xml")).exits(66).gives(&[
            "cart:4 passed",
            "tests/good.d passed",
            "tests/stale.d memory",
            "tests/leaky.d leak",
            "tests/early.d failed",
            "tests/wrong.d failed",
            "tests/broken.d failed",
            "tests/plain.d failed",
        ]);
        assert_eq!(report.test("tests/stale.d").file.as_deref(), Some("tests/stale.d"));
        assert!(report.json["errors"][0].is_null(), "{}", report.ran);
        report.ran.says("tests/broken.d did not build").says("no start");
        assert_eq!(package.read("all.xml").matches("<testcase ").count(), 8);
        assert_eq!(package.read("tests/test"), "the user's own");
    }
}

#[test]
fn programs_share_one_build_of_a_dependency_and_follow_its_edits() {
    let code = "void main() { drop(make()); }";
    let package = package(&newest(), &[("a", code), ("b", code), ("c", code)]);
    let logged = format!("DUB_SANITIZE_LOG=debug {CHECK} tests/a.d tests/b.d tests/c.d");
    let builds = |name: &str| {
        let log = package.run(&logged).exits(0).stderr;
        let is_build = |line: &&str| line.contains("building ") && line.contains(&format!("/{name}, as"));
        // dub's output is both logged and shown.
        BTreeSet::from_iter(log.lines().filter(is_build)).len()
    };
    assert_eq!([builds("libshop.a"), builds("test")], [1, 0]);
    package.write("source/cart.d", LIBRARY.replace("free(p);", "free(p); *p = 0;"));
    package.report(&logged).exits(66).gives(&["tests/a.d memory", "tests/b.d memory", "tests/c.d memory"]);
}

#[test]
fn programs_are_filtered_shared_out_and_rerun_like_any_test() {
    let flaky = "import std.file;\nint main() { append(`count`, `x`); return getSize(`count`) == 2; }";
    let package = package(&newest(), &[("a", "void main() {}"), ("b", flaky)]);
    package.write("dub-sanitize.toml", "programs = ['tests/*.d']\n");
    package.run("dub-isolate --programs none/*.d").exits(2).says("no program matches none/*.d");
    package.run("dub-isolate tests/c.d").exits(4);
    package
        .report("dub-isolate --list --skip cart")
        .exits(0)
        .gives(&["tests/a.d not-run", "tests/b.d not-run"]);
    package.report("dub-isolate --partition 1/2").exits(0).gives(&["cart:4 passed", "tests/b.d passed"]);
    package.report("dub-isolate --partition 2/2").exits(0).gives(&["tests/a.d passed"]);
    package.report("dub-isolate --rerun-failed").exits(0).gives(&[]);

    package.write("count", "");
    package.run("dub-isolate tests/b.d --repeat 4").exits(1).says("1 of 4 rounds (25%), first in round 2");
    package.write("tests/a.d", program("no D at all"));
    package.report("dub-isolate tests/a.d").exits(1).gives(&["tests/a.d failed"]);
    package.report("dub-isolate --rerun-failed").exits(1).gives(&["tests/a.d failed", "tests/b.d passed"]);
}

#[test]
fn changed_runs_a_program_unless_nothing_that_it_reads_has_changed() {
    let reader = "import std.file;\nvoid main() { assert(readText(`data.txt`) == `good`); }";
    let package = package(&newest(), &[("a", "void main() { assert(make()); }"), ("b", reader)]);
    let package = package.with("data.txt", "good").with("notes.txt", "").committed_in(".");
    let changed = |code, wanted: &[&str]| {
        package.report("dub-isolate --programs tests/*.d --changed").exits(code).gives(wanted);
        package.run("git checkout --quiet .").exits(0);
        package.run("git clean --quiet --force tests").exits(0);
        package.run("dub-isolate --programs tests/*.d").exits(0);
    };
    // A baseline without the programs says nothing about them.
    package.run("dub-isolate").exits(0);
    package.write("notes.txt", "new");
    changed(0, &["tests/a.d passed", "tests/b.d passed"]);
    package.write("notes.txt", "newer");
    changed(0, &[]);
    package.write("data.txt", "bad");
    changed(1, &["tests/b.d failed"]);
    package.write("tests/a.d", program("int main() { return 1; }"));
    changed(1, &["tests/a.d failed"]);
    package.write("source/cart.d", LIBRARY.replace("cast(int*) calloc(1, 4)", "null"));
    changed(1, &["cart:4 passed", "tests/a.d failed", "tests/b.d passed"]);
    package.write("tests/c.d", program("int main() { return 1; }"));
    changed(1, &["cart:4 passed", "tests/a.d passed", "tests/b.d passed", "tests/c.d failed"]);
}
