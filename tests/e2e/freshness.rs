//! The binary that runs is built from today's sources, whatever their times say.

use std::fs::{self, File};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use crate::harness::{Package, Toolchain, every_compiler, newest, toolchains};

const STALE: &str = "{ import core.stdc.stdlib; auto p = cast(int*) malloc(4); free(p); *p = 1; }";

/// A library whose one test has a defect if `condition` holds.
fn depending_on(toolchain: &Toolchain, recipe: &str, condition: &str) -> Package {
    Package::library(toolchain, &format!("module cart;\nunittest {{ {condition} {STALE} }}\n"))
        .with("dub.sdl", format!("name \"shop\"\ntargetType \"library\"\n{recipe}\n"))
}

impl Package {
    /// Writes a file as a backup tool would, with a time long past.
    fn restore(&self, path: &str, contents: &str) {
        self.write(path, contents);
        let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000);
        File::open(self.root.join(path)).unwrap().set_modified(long_ago).unwrap();
    }

    /// Passes with `clean` in the file at `path`, and then finds the defect that `faulty` brings.
    #[track_caller]
    fn notices(&self, path: &str, clean: &str, faulty: &str) {
        self.restore(path, clean);
        self.run("dub-sanitize address").exits(0);
        self.restore(path, faulty);
        self.run("dub-sanitize address").exits(66);
        self.restore(path, clean);
    }
}

#[test]
fn whatever_the_compiler_reads_is_compared_by_content() {
    let recipe = "dflags \"-Iin c\" \"-Jtexts\"\ndependency \"stock\" path=\"stock\"";
    let condition = r#"import own, unlisted, stock; if (a + b + c() + mixin(import("d.txt")))"#;
    for toolchain in every_compiler() {
        let package = depending_on(&toolchain, recipe, condition)
            .with("stock/dub.sdl", "name \"stock\"\n")
            .with("source/own.d", "enum a = 0;")
            .with("in c/unlisted.d", "enum b = 0;")
            .with("stock/source/stock.d", "int c() { return 0; }")
            .with("texts/d.txt", "0");
        for path in ["source/own.d", "in c/unlisted.d", "stock/source/stock.d", "texts/d.txt"] {
            let clean = package.read(path);
            package.notices(path, &clean, &clean.replace('0', "1"));
        }
    }
}

#[test]
fn a_file_that_comes_or_goes_is_noticed() {
    for toolchain in toolchains() {
        let condition = r#"static if (__traits(compiles, import("flag.txt")))"#;
        let package = depending_on(&toolchain, "", condition).with("views/other.txt", "");
        package.restore("source/gone.d", "unittest { assert(false); }");
        package.run("dub-sanitize address").exits(1);
        fs::remove_file(package.root.join("source/gone.d")).unwrap();
        package.run("dub-sanitize address").exits(0);
        package.restore("views/flag.txt", "");
        package.run("dub-sanitize address").exits(66);
    }
}

#[test]
fn c_headers_and_what_a_recipe_compiles_are_inputs_too() {
    let package = depending_on(
        &newest(),
        "sourceFiles \"c/limits.c\"\nimportPaths \"c\" \"source\"",
        "import limits; if (limit())",
    )
    .with("c/limits.c", "#include \"../headers/limit.inc\"\nint limit(void) { return LIMIT; }\n");
    package.notices("headers/limit.inc", "#define LIMIT 0\n", "#define LIMIT 1\n");

    let recipe =
        "preBuildCommands \"cc -c limit.c && ar rcs liblimit.a limit.o\"\nlflags \"-L.\"\nlibs \"limit\"";
    let package = depending_on(&newest(), recipe, "import limit; if (get())")
        .with("source/limit.d", "extern (C) int get();");
    package.notices("limit.c", "int get(void) { return 0; }", "int get(void) { return 1; }");
}

#[test]
fn a_save_during_the_build_is_built_by_the_next_run() {
    let package = depending_on(&newest(), "", "import own; if (a)").with("source/own.d", "enum a = 0;");
    // This compiler saves the file once it has read it, and before it ends.
    let script = "#!/bin/sh\nldc2 \"$@\" || exit\n\
                  if [ -e later ] && grep -qs -- own.d \"${1#@}\"; then cat later > source/own.d; rm later; fi\n";
    package.write("saving-ldc2", script);
    package.run("chmod +x saving-ldc2").exits(0);
    package.write("later", "enum a = 1;");
    package.run("dub-sanitize address --compiler ./saving-ldc2").exits(0);
    assert!(!package.has("later"));
    package.run("dub-sanitize address --compiler ./saving-ldc2").exits(66);
}

#[test]
fn nothing_is_compiled_or_linked_again_when_only_times_have_changed() {
    for toolchain in every_compiler() {
        let recipe = "dependency \"stock\" path=\"stock\"\npostBuildCommands \"stat -c %i.%y shop-test-library >> built\"";
        let package = depending_on(&toolchain, recipe, "import stock; if (false)")
            .with("stock/dub.sdl", "name \"stock\"\n")
            .with("stock/source/stock.d", "");
        for _ in 0..2 {
            package.run("dub-isolate").exits(0);
            package.run("touch source/cart.d stock/source/stock.d dub.sdl").exits(0);
        }
        let built = package.read("built");
        assert!(
            matches!(built.lines().collect::<Vec<_>>()[..], [first, second] if first == second),
            "{built}"
        );
    }
}

#[test]
fn single_file_programs_of_one_name_are_told_apart() {
    for toolchain in toolchains() {
        let program = |body| format!("/+ dub.sdl:\nname \"test\"\n+/\nvoid main() {body}\n");
        let package = Package::empty(&toolchain).with("a.d", program("{}")).with("b.d", program(STALE));
        for (file, code) in [("a.d", 0), ("b.d", 66), ("a.d", 0)] {
            package.run(&format!("dub-sanitize address --run --single {file}")).exits(code);
        }
    }
}

#[test]
fn a_build_of_the_users_meanwhile_does_not_replace_the_binary_that_runs() {
    // The constructor's thread makes each worker a new start of the binary.
    let source = r#"import core.thread, std.file;
shared static this() { auto idle = new Thread({ for (;;) Thread.sleep(1.seconds); }); idle.isDaemon = true; idle.start(); }
unittest { remove("shop-test-library"); write("shop-test-library", "theirs"); }
unittest "#;
    let package = Package::library(&newest(), &format!("{source}{STALE}\n"));
    let report =
        package.report("dub-sanitize address --isolate -j1").gives(&["cart:3 passed", "cart:4 memory"]);
    assert_eq!(report.test("cart:4").findings[0]["line"], 4);
    assert_eq!(package.read("shop-test-library"), "theirs");
}

/// Each file holds a number, and a test has a defect unless the numbers that it can see are all 0.
const NUMBERED: [(&str, &str); 7] = [
    ("source/base.d", "module base; enum base_ = #;"),
    ("inc/unlisted.d", "module unlisted; enum unlisted_ = #;"),
    ("views/text.txt", "#"),
    ("stock/source/stock.d", "module stock; int stock_() { return #; }"),
    ("source/size.d", "module size; extern (C) __gshared int size_ = #;"),
    ("source/plugin.d", "module plugin; import registry; mixin Register!(#);"),
    ("docs/number.txt", "#"),
];

fn numbered_shop(toolchain: &Toolchain, numbers: &[u8]) -> Package {
    let recipe = "name \"shop\"\ndflags \"-Iinc\"\ndependency \"stock\" path=\"stock\"\n";
    let registry =
        "module registry; int total;\nmixin template Register(int n) { static this() { total += n; } }";
    let mut package = Package::empty(toolchain)
        .with("dub.sdl", recipe)
        .with("stock/dub.sdl", "name \"stock\"\n")
        .with("source/registry.d", registry);
    let tests = [
        ("a", "import base;", "base_"),
        ("b", "import unlisted;", "unlisted_"),
        ("c", "", "import(`text.txt`) != `0`"),
        ("d", "import stock;", "stock_"),
        ("e", "extern (C) extern __gshared int size_;", "size_"),
        ("f", "import registry;", "total"),
        ("g", "import std.file;", "dirEntries(`docs`, SpanMode.shallow).front.readText != `0`"),
    ];
    for (name, head, condition) in tests {
        let text = format!("module {name}; {head}\nunittest {{ if ({condition}) assert(false); }}\n");
        package = package.with(&format!("source/{name}.d"), text);
    }
    for ((path, text), number) in NUMBERED.iter().zip(numbers) {
        package.write(path, text.replace('#', &number.to_string()));
    }
    package
}

#[test]
fn after_random_edits_restores_and_interruptions_the_verdict_is_that_of_a_clean_run() {
    let failing = |package: &Package, line: &str| {
        let report = package.report(line);
        let failed = report.tests.iter().filter(|test| test.status != "passed").map(|test| test.id.clone());
        let mut failed: Vec<_> = failed.collect();
        failed.sort();
        (report.ran.code, failed)
    };
    for (toolchain, seed) in toolchains().iter().zip(1..) {
        let (mut random, mut numbers) = (fastrand::Rng::with_seed(seed), [0; NUMBERED.len()]);
        let package = numbered_shop(toolchain, &numbers).committed_in(".");
        for step in 0..14 {
            let chosen = random.usize(..numbers.len());
            // Most steps mend the defects that there are, since only a pass could be a false one.
            let mended = (0..numbers.len()).filter(|&file| numbers[file] != 0 && random.u8(..4) > 0);
            for (file, number) in mended.map(|file| (file, 0)).chain([(chosen, step % 2)]).collect::<Vec<_>>()
            {
                numbers[file] = number;
                let (path, text) = (NUMBERED[file].0, NUMBERED[file].1.replace('#', &number.to_string()));
                if random.bool() { package.restore(path, &text) } else { package.write(path, text) }
            }
            if random.bool() {
                let mut command = package.command("dub-isolate");
                let mut run = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
                std::thread::sleep(Duration::from_millis(random.u64(50..900)));
                let signal =
                    if random.bool() { rustix::process::Signal::INT } else { rustix::process::Signal::KILL };
                rustix::process::kill_process(rustix::process::Pid::from_child(&run), signal).unwrap();
                run.wait().unwrap();
            }
            let wanted = failing(&numbered_shop(toolchain, &numbers), "dub-isolate");
            assert_eq!(wanted.1.len(), numbers.iter().filter(|&&number| number != 0).count());
            let lines = if random.bool() {
                &["dub-isolate --changed"][..]
            } else {
                &["dub-isolate", "dub-isolate --changed"]
            };
            for line in lines {
                assert_eq!(failing(&package, line), wanted, "{line}, at step {step} of seed {seed}");
            }
            if wanted.1.is_empty() && random.bool() {
                package.run("git commit --all --quiet --allow-empty --message step").exits(0);
            }
        }
    }
}
