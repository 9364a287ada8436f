//! Speed never changes an answer.

use crate::harness::{Package, toolchains};

const SHELF: &str = "module shelf;
import core.stdc.stdlib;
struct Shelf(T)
{
    T take() { auto p = cast(T*) calloc(1, T.sizeof); scope (exit) free(p); return p[0]; }
    unittest { Shelf().take(); }
}
";

/// Enough code that the module is a piece of its own.
fn bulky(name: &str, rest: &str) -> String {
    let bulk = "static foreach (n; 0 .. 900) mixin(`int bulk`, n, `(int[] a) { return a[0] + a[1]; }`);";
    format!("module {name};\nimport shelf;\n{bulk}\n{rest}\n")
}

#[test]
fn after_each_edit_the_report_is_that_of_a_clean_build_in_one_piece() {
    let edits = [
        ("source/left.d", bulky("left", "unittest { Shelf!int().take(); }")),
        ("source/right.d", bulky("right", "unittest { Shelf!int().take(); }\nShelf!long wide;")),
        ("source/shelf.d", SHELF.replace("p[0]", "p[1]")),
        ("source/shelf.d", SHELF.replace("struct", "\n\nstruct").replace("p[0]", "p[1]")),
        ("source/left.d", bulky("left", "")),
    ];
    for toolchain in toolchains() {
        let new =
            || Package::empty(&toolchain).with("dub.sdl", "name \"shop\"\n").with("source/shelf.d", SHELF);
        let answer = |package: &Package, options: &str| {
            let report = package.report(&format!("{options} dub-sanitize address"));
            let places = |findings: &[serde_json::Value]| {
                findings
                    .iter()
                    .map(|f| format!("{} {}:{}", f["kind"], f["file"], f["line"]))
                    .collect::<Vec<_>>()
            };
            report
                .tests
                .iter()
                .map(|test| (test.id.clone(), test.status.clone(), places(&test.findings)))
                .collect::<Vec<_>>()
        };
        let edited = new();
        for done in 1..=edits.len() {
            let clean = edits[..done].iter().fold(new(), |package, (file, text)| package.with(file, text));
            edited.write(edits[done - 1].0, &edits[done - 1].1);
            let wanted = answer(&clean, "DFLAGS=-singleobj");
            assert_eq!(answer(&edited, ""), wanted, "after edit {done}");
            assert_eq!(wanted.iter().any(|(.., findings)| !findings.is_empty()), done >= 3);
        }
    }
}

/// A compile that cannot be split runs whole without a word, so only the binary can tell.
#[test]
fn a_usual_package_is_built_in_pieces_and_keeps_dubs_order() {
    let recipe =
        "name \"shop\"\npostBuildCommands \"grep -ac dubsan_unit shop-test-library > pieces || true\"\n";
    for toolchain in toolchains() {
        let package = Package::empty(&toolchain).with("dub.sdl", recipe).with("source/shelf.d", SHELF);
        for name in ["a.util", "b.util", "c"] {
            package.write(
                format!("source/{}.d", name.replace('.', "/")),
                bulky(name, "__gshared int stock; unittest {}"),
            );
        }
        for command in ["dub-sanitize address --list", "dub-sanitize thread --list"] {
            let in_pieces = package.run(command).exits(0).stdout;
            assert_ne!(package.read("pieces").trim(), "0");
            assert_eq!(in_pieces, package.run(&format!("DFLAGS=-singleobj {command}")).exits(0).stdout);
            assert_eq!(package.read("pieces").trim(), "0");
        }
    }
}

#[test]
fn an_edit_generates_neither_later_modules_nor_phoboss_instances_again() {
    let early = |rest: &str| {
        format!("module early;\nimport std.format;\nunittest {{ format(`%s`, [1.5]); }}\n{rest}")
    };
    let adding = "int sum(int[] all) { int total; foreach (one; all) total += one; return total; }";
    for toolchain in toolchains() {
        let package = Package::empty(&toolchain)
            .with("dub.sdl", "name \"shop\"\n")
            .with("source/shelf.d", "module shelf;")
            .with("source/early.d", early(""))
            .with("source/late.d", bulky("late", adding));
        let generated = || {
            let log = package.run("DUB_SANITIZE_LOG=debug dub-sanitize address").exits(0).stderr;
            log.lines().filter(|line| line.contains("generating code for")).collect::<String>()
        };
        assert!(generated().contains("late.bc"));
        package.write("source/early.d", early(adding));
        let again = generated();
        assert!(again.contains("early.bc") && !again.contains("late.bc"), "{again}");
        assert!(!again.contains("format_internal"), "{again}");
    }
}
