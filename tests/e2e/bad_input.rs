//! Whatever is wrong or missing gets one message, with the cause, the remedy and the right exit code.

use crate::harness::{Package, newest, toolchains};

#[test]
fn a_missing_or_broken_recipe_is_bad_usage() {
    for toolchain in toolchains() {
        let package = Package::empty(&toolchain);
        package.report("dub-sanitize address").exits(2).ran.says("no dub.sdl or dub.json").says("--root");
        package.write("dub.sdl", "name \"shop\nsourcePaths {");
        package.run("dub-sanitize address").exits(2).says("cannot read the recipe");
        package.write("source/cart.d", "unittest {}");
        package.write("dub.sdl", "name \"shop\"\ndependency \"nowhere\" version=\"1.0.0\"\n");
        package.run("dub-isolate").exits(2).says("nowhere");
        package.write("dub.sdl", "name \"shop\"\n");
        for option in [
            "-b nothing",
            "-c nothing",
            "--dub-arg --nothing",
            "--nothing",
            "--timeout nothing",
            "--root nothing",
        ] {
            package.run(&format!("dub-isolate {option}")).exits(2).says("nothing");
        }
    }
}

#[test]
fn compiler_errors_are_shown_as_the_compiler_wrote_them() {
    for toolchain in toolchains() {
        let package = Package::library(&toolchain, "unittest { missing(); }\n");
        let report = package.report("dub-sanitize").exits(3);
        assert_eq!(
            report.ran.stderr.matches("source/cart.d(1,12): Error: undefined identifier `missing`").count(),
            1
        );
        assert!(report.json["errors"][0].as_str().unwrap().contains("undefined identifier"));
        package.write("source/cart.d", "extern (C) void missing();\nunittest { missing(); }\n");
        package.run("dub-isolate").exits(3).says("undefined reference");
    }
}

#[test]
fn a_missing_or_broken_tool_is_named() {
    let package = Package::library(&newest(), "unittest {}\n");
    package.run("dub-sanitize address --dub nowhere").exits(69).says("install dub");
    package.run("dub-sanitize address --compiler nowhere").exits(69).says("cannot find the compiler");
    package.run("dub-sanitize address --compiler gcc").exits(69).says("not a working LDC");
    // A C compiler that has no sanitizer libraries.
    package.write(
        "cc",
        "#!/bin/sh\ncase \"$*\" in *sanitize*) echo 'cannot find -lasan'; exit 1;; esac\nexec gcc \"$@\"\n",
    );
    package.run("chmod +x cc").exits(0);
    let report = package.report(&format!("CC={}/cc dub-sanitize address", package.root.display())).exits(69);
    assert_eq!(report.json["checkers"][0]["status"], "unavailable");
    report.ran.says("cannot find -lasan").says("apt install");
}

#[test]
fn a_sanitizer_that_d_cannot_have_never_passes() {
    let package = Package::library(&newest(), "unittest {}\n");
    package.run("dub-sanitize memory").exits(69).says("dub-valgrind memcheck");
    package.run("dub-isolate --sanitize undefined").exits(69).says("no D compiler emits");
    package.run("dub-sancaps --require memory").exits(69);
}

/// No DMD is packaged for the test machines. The skip comes before any compile, so its banner is enough.
#[test]
fn dmd_skips_the_sanitizers_which_passes_only_if_that_is_allowed() {
    let package = Package::library(&newest(), "unittest {}\n")
        .with("dmd", "#!/bin/sh\necho 'DMD64 D Compiler v2.113.0'\n");
    package.run("chmod +x dmd").exits(0);
    let report = package.report("dub-sanitize thread --compiler ./dmd").exits(4);
    assert_eq!(report.json["checkers"][0]["status"], "skipped");
    report.ran.says("dub-valgrind helgrind").says("--allow-skip");
    package.run("dub-sanitize --compiler ./dmd --allow-skip").exits(0).says("skipped address");
    package.write("dub-sanitize.toml", "allow-skip = true\n");
    package.run("dub-sanitize --compiler ./dmd").exits(0);
    package.run("dub-sanitize thread --compiler ./dmd --require").exits(69);
}

#[test]
fn a_druntime_that_our_hooks_do_not_fit_is_refused_unless_the_stock_collector_is_asked_for() {
    let package = Package::library(&newest(), "unittest {}\n")
        .with("other/core/gc/registry.d", "module core.gc.registry;\n")
        .with("next-ldc2", "#!/bin/sh\nexec ldc2 -I\"$(dirname \"$0\")/other\" \"$@\"\n");
    package.run("chmod +x next-ldc2").exits(0);
    package
        .run("dub-sanitize address --compiler ./next-ldc2")
        .exits(69)
        .says("do not fit")
        .says("--gc stock");
    package.run("dub-sanitize address --compiler ./next-ldc2 --gc stock").exits(0).says("do not fit");
}

#[test]
fn the_log_tells_of_commands_and_cache_decisions_and_an_error_of_its_command() {
    let package = Package::library(&newest(), "unittest {}\n");
    package.run("dub-isolate").exits(0).does_not_say("up to date");
    let logged = package.run("DUB_SANITIZE_LOG=debug dub-isolate").exits(0);
    logged.says("started").says(": hit").says("is up to date");
    package.write("source/broken.d", "module broken; int x = y;\n");
    package.run("dub-isolate").exits(3).says("The command was: cd ").says("dub test");
}

#[test]
fn a_compiler_for_musl_or_for_another_processor_is_refused_by_name() {
    let musl = format!("{}-linux-musl", std::env::consts::ARCH);
    for (target, refusal) in
        [(&*musl, "musl, which is not supported"), ("riscv64-linux-gnu", "does not build for")]
    {
        let script = format!("#!/bin/sh\nexec ldc2 -mtriple={target} \"$@\"\n");
        let package = Package::library(&newest(), "unittest {}\n").with("other-ldc2", script);
        package.run("chmod +x other-ldc2").exits(0);
        for command in ["dub-isolate", "dub-sanitize address"] {
            package.run(&format!("{command} --compiler ./other-ldc2")).exits(69).says(refusal);
        }
    }
}

#[test]
fn every_checker_catches_its_planted_defect() {
    for toolchain in crate::harness::every_compiler() {
        // With a cache of its own, it cannot answer from memory.
        let ran = Package::empty(&toolchain)
            .run("DUB_SANITIZE_CACHE=$PWD/cache dub-sancaps --format json --require thread --require drd")
            .exits(0);
        let json: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
        let working = json["checkers"].as_array().unwrap().iter().filter(|row| row["status"] == "works");
        let names: Vec<_> = working.map(|row| &row["name"]).collect();
        assert_eq!(names, ["address", "leak", "thread", "memcheck", "helgrind", "drd"], "{ran}");
    }
    let ran = Package::empty(&newest()).run("dub-sancaps").exits(0);
    ["halts", "MSan", "UBSan", "RTSan", "HWASan", "GWP-ASan"].iter().fold(ran, |ran, word| ran.says(word));
}

#[test]
fn help_ends_with_examples() {
    let package = Package::empty(&newest());
    for command in ["dub-sanitize", "dub-sanitize init", "dub-valgrind", "dub-isolate", "dub-sancaps"] {
        let help = package.run(&format!("{command} --help")).exits(0).says("Examples:").stdout;
        assert!(help.lines().last().is_some_and(|line| line.starts_with("  ")), "{help}");
    }
}
