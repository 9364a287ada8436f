//! When the machine misbehaves: a right result or a clear error, and nothing of the user's damaged.

use std::fs;
use std::process::Stdio;
use std::time::Instant;

use crate::harness::{Package, Toolchain, files_in, newest, toolchains};

const SOURCE: &str = "import core.stdc.stdlib, stock;
unittest { assert(one == 1); }
unittest { auto p = cast(int*) malloc(4); free(p); *p = 1; }
";
const VERDICTS: [&str; 2] = ["cart:2 passed", "cart:3 memory"];

fn shop(toolchain: &Toolchain) -> Package {
    Package::library(toolchain, SOURCE)
        .with("dub.sdl", "name \"shop\"\ndependency \"stock\" path=\"stock\"\n")
        .with("stock/dub.sdl", "name \"stock\"\ntargetPath \"lib\"\n")
        .with("stock/source/stock.d", "int one() { return 1; }\n")
}

/// Every file of the user's, with its contents and the time that `make` goes by.
fn snapshot(package: &Package) -> impl PartialEq + std::fmt::Debug + use<> {
    let describe = |file| {
        let path = package.root.join(&file);
        (
            file,
            std::hash::BuildHasher::hash_one(
                &std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::new(),
                fs::read(&path).unwrap(),
            ),
            path.metadata().unwrap().modified().unwrap(),
        )
    };
    files_in(&package.root).into_iter().map(describe).collect::<Vec<_>>()
}

#[test]
fn the_users_builds_stay_as_they_were_even_if_we_are_killed_at_any_moment() {
    for toolchain in toolchains() {
        let package = shop(&toolchain);
        package.run("dub test --compiler ldc2").exits(0);
        let before = snapshot(&package);
        package.run("dub-sanitize address").exits(66);
        let started = Instant::now();
        package.run("dub-sanitize address --dub-arg --force").exits(66);
        let whole = started.elapsed();
        assert_eq!(snapshot(&package), before);
        for tenth in (1..10).step_by(2) {
            let mut command = package.command("dub-sanitize address --dub-arg --force");
            let mut runner = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(whole * tenth / 10);
            runner.kill().and_then(|()| runner.wait()).unwrap();
            package.report("dub-sanitize address").exits(66).gives(&VERDICTS);
            assert_eq!(snapshot(&package), before);
        }
    }
}

#[test]
fn runs_at_the_same_time_each_get_their_own_binary() {
    let package = shop(&newest());
    let commands = [
        ("dub-sanitize address", 66),
        ("dub-isolate", 0),
        ("dub-sanitize address", 66),
        ("dub-valgrind", 99),
    ];
    std::thread::scope(|scope| {
        for (command, exit) in commands {
            let package = &package;
            scope.spawn(move || package.report(command).exits(exit));
        }
    });
    assert!(!package.has("shop-test-library") && !package.has("stock/lib/libstock.a"));
}

#[test]
fn a_damaged_cache_heals_and_no_home_is_needed() {
    let package = shop(&newest());
    let cache = package.root.join("../cache");
    let command = format!("DUB_SANITIZE_CACHE={} dub-isolate --dub-arg --force", cache.display());
    let verdicts = ["cart:2 passed", "cart:3 passed"];
    package.report(&command).exits(0).gives(&verdicts);
    for (file, keep) in files_in(&cache).into_iter().zip([0, 1, 2].into_iter().cycle()) {
        let mut bytes = fs::read(cache.join(&file)).unwrap();
        bytes.truncate(bytes.len() * keep / 2);
        bytes.iter_mut().skip(3).step_by(1000).for_each(|byte| *byte ^= 1);
        fs::write(cache.join(file), bytes).unwrap();
    }
    package.report(&command).exits(0).gives(&verdicts);
    let homeless = format!(
        "DUB_HOME={} env -u HOME -u DUB_SANITIZE_CACHE dub-isolate",
        package.root.join("../home/.dub").display()
    );
    package.report(&homeless).exits(0).gives(&verdicts);
}

#[test]
fn output_that_cannot_be_written_is_no_pass() {
    let package = Package::library(&newest(), "unittest {}\n");
    package.run("dub-isolate --junit /dev/full").exits(69).says("/dev/full");
    package.run("sh -c 'dub-isolate --format json > /dev/full'").exits(69).says("standard output");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(package.command("dub-isolate").stdout(writer).output().unwrap().status.code(), Some(69));
    package.run("TMPDIR=/dev/full dub-isolate").exits(69).says("TMPDIR");
}

#[test]
fn a_report_that_has_no_room_is_still_a_finding() {
    let source = "import core.sys.posix.signal, core.sys.posix.sys.resource, core.stdc.stdlib;
unittest { rlimit none; signal(SIGXFSZ, SIG_IGN); setrlimit(RLIMIT_FSIZE, &none); foreach (_; 0 .. 9) *cast(int*) malloc(4) = 1; }
unittest {}
";
    let package = Package::library(&newest(), source);
    package.report("dub-sanitize leak").exits(66).gives(&["cart:2 other", "cart:3 passed"]);
}

#[test]
fn a_read_only_tree_gives_dubs_own_error() {
    let package = shop(&newest());
    package.run("chmod -R a-w .").exits(0);
    let without_privilege =
        if rustix::process::geteuid().is_root() { "setpriv --bounding-set -dac_override" } else { "" };
    let ran = package.run(&format!("{without_privilege} dub-isolate"));
    package.run("chmod -R u+w .").exits(0);
    assert!(matches!(ran.code, Some(2 | 3)), "{ran}");
    ran.says("Permission denied");
}

#[test]
fn a_compiler_that_is_replaced_is_used_at_once() {
    let package = Package::library(&toolchains()[0], "unittest {}\nversion (GNU) unittest {}\n");
    for (compiler, count) in [("ldc2", 1), ("gdc", 2), ("ldc2", 1)] {
        package.run(&format!("ln -sf /usr/bin/{compiler} ../compiler")).exits(0);
        assert_eq!(package.report("dub-isolate --compiler ../compiler").exits(0).tests.len(), count);
    }
}

#[test]
fn a_test_that_wrecks_its_surroundings_costs_no_other_its_verdict() {
    let source = "import core.stdc.stdlib, core.sys.posix.signal, core.sys.posix.unistd, std.conv, std.file;
unittest { kill(getppid(), SIGKILL); pause(); }
unittest { auto p = cast(int*) malloc(4); free(p); *p = 1; }
unittest { foreach (entry; dirEntries(tempDir, `dub-sanitize-*`, SpanMode.shallow)) assert((entry.attributes & octal!77) == 0); }
unittest { foreach (entry; dirEntries(tempDir, SpanMode.shallow)) if (entry.isDir) rmdirRecurse(entry); }
unittest { auto p = cast(int*) malloc(4); free(p); *p = 1; }
";
    let package = Package::library(&newest(), source).with("../temporary/keep", "");
    for (command, exit) in [("dub-sanitize address", 66), ("dub-valgrind", 99)] {
        let report =
            package.report(&format!("TMPDIR={} {command}", package.root.join("../temporary").display()));
        report.exits(exit).gives(&[
            "cart:2 crashed",
            "cart:3 memory",
            "cart:4 passed",
            "cart:5 passed",
            "cart:6 memory",
        ]);
    }
}

#[test]
fn a_program_that_the_user_builds_during_a_run_stays() {
    let source =
        "void main() {}\nunittest { import std.file; write(`new`, `newer`); rename(`new`, `shop`); }\n";
    let package = Package::empty(&newest()).with("dub.sdl", "name \"shop\"\n").with("source/app.d", source);
    for _ in ["with no program there", "and with one"] {
        package.run("dub-isolate").exits(0);
        assert_eq!(package.read("shop"), "newer");
        package.write("shop", "older");
    }
}

#[test]
fn a_target_path_follows_the_environment() {
    let package = Package::empty(&newest())
        .with("dub.json", r#"{"name": "shop", "targetPath": "${OUT}"}"#)
        .with("source/app.d", "void main() {}\nunittest {}\n")
        .with("second/shop", "release");
    package.run("OUT=first dub-isolate").exits(0);
    package.run("OUT=second dub-isolate").exits(0);
    assert_eq!(package.read("second/shop"), "release");
}

#[test]
fn a_temporary_folder_of_any_name_will_do() {
    let package = Package::library(&newest(), "unittest {}\n");
    for name in ["a:b", "it's \"new\"", "50%p,gdc"] {
        package.write(format!("../{name}/keep"), "");
        let mut command = package.command("dub-isolate --dub-arg --force");
        let output = command.env("TMPDIR", package.root.join("..").join(name)).output().unwrap();
        assert!(output.status.success(), "{name}: {output:?}");
    }
}
