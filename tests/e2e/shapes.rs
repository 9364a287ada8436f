//! Every shape of package runs the tests that `dub test` runs, to the same verdicts.

use crate::harness::{Package, Toolchain, every_compiler, newest, toolchains};

/// Two tests that say when they run.
fn module(name: &str) -> String {
    format!(
        "module {name};\nimport core.stdc.stdio;\nunittest {{ puts(\"ran {name} 1\"); }}\nunittest {{ puts(\"ran {name} 2\"); }}\n"
    )
}

/// Runs `dub test` with `theirs` and us with `ours`, and expects the same lines from tests and commands.
#[track_caller]
pub fn compare(package: &Package, theirs: &str, ours: &str, count: usize) {
    let lines = |text: String| {
        text.lines().filter(|line| line.starts_with("ran ")).map(str::to_owned).collect::<Vec<_>>()
    };
    let checked = package.run(&format!("dub-sanitize address --no-capture {ours}")).exits(0);
    let plain = package.run(&format!("dub test --compiler {} {theirs}", package.toolchain.compiler)).exits(0);
    let wanted = lines(plain.stdout);
    assert_eq!((lines(checked.stdout.clone()), wanted.len()), (wanted, count), "{checked}");
}

pub fn package(toolchain: &Toolchain, recipe: &str) -> Package {
    Package::library(toolchain, &module("cart")).with("dub.sdl", format!("name \"shop\"\n{recipe}\n"))
}

#[test]
fn a_library_runs_every_kind_of_unittest_in_dubs_order() {
    for toolchain in every_compiler() {
        let package = Package::fixture(&toolchain, "kinds");
        compare(&package, "", "", 14);
        let report = package.report("dub-isolate").exits(0);
        let ids = [
            "nested:4",
            "nested:8",
            "nested:11",
            "nested:14",
            "nested:14#2",
            "nested:16",
            "nested:18",
            "templates:6",
            "templates:6#2",
            "templates:11",
        ];
        assert!(ids.iter().all(|id| report.test(id).status == "passed"));
        assert_eq!(report.test("inlined:all").file.as_deref(), Some("source/inlined.d"));
    }
}

#[test]
fn a_unittest_configuration_is_used_with_or_without_a_main() {
    let recipe = |more| {
        format!(
            "configuration \"library\" {{\n}}\nconfiguration \"unittest\" {{\nsourcePaths \"tests\"\nimportPaths \"tests\"\n{more}\n}}"
        )
    };
    for toolchain in toolchains() {
        let package = package(&toolchain, &recipe("")).with("tests/more.d", module("more"));
        compare(&package, "", "", 4);
        compare(&package, "-c library", "-c library", 2);
        package.write("dub.sdl", format!("name \"shop\"\n{}\n", recipe("targetType \"executable\"")));
        package.write("tests/main.d", module("main") + "void main() {}\n");
        compare(&package, "", "", 6);
    }
}

#[test]
fn sub_packages_are_named_when_left_out_and_run_when_asked_for() {
    let subs =
        "subPackage \"./far\"\nsubPackage {\nname \"near\"\nsourcePaths \"near\"\nimportPaths \"near\"\n}";
    for toolchain in toolchains() {
        let package = package(&toolchain, subs)
            .with("near/inline.d", module("inline"))
            .with("far/dub.sdl", "name \"far\"\n")
            .with("far/source/cart.d", module("cart"));
        package.run("dub-isolate").exits(0).says("shop:far, shop:near");
        compare(&package, ":far", "-p far", 2);
        compare(&package, ":near", "--package shop:near", 2);
        let of_subs = ["cart:3 passed", "cart:4 passed", "inline:3 passed", "inline:4 passed"];
        package
            .report("dub-isolate --workspace")
            .exits(0)
            .gives(&[&of_subs[..], &["cart:3#2 passed", "cart:4#2 passed"]].concat());
        package.run("dub-isolate -p nowhere").exits(2).says("shop:near");
        package.write("dub.sdl", format!("name \"shop\"\ntargetType \"none\"\n{subs}\n"));
        package.report("dub-isolate").exits(0).gives(&of_subs);
    }
}

#[test]
fn dependencies_of_every_kind_are_built() {
    let needs = [
        "byPath\" path=\"../byPath",
        "local\" version=\"*",
        "cached\" version=\"1.0.0",
        "sourceLibrary\" path=\"../sourceLibrary",
        "dynamicLibrary\" path=\"../dynamicLibrary",
    ];
    for toolchain in toolchains() {
        let recipe: String =
            needs.iter().map(|need| format!("dependency \"{}\"\n", need.to_lowercase())).collect();
        let package =
            package(&toolchain, &(recipe + "lflags \"-rpath=$$ORIGIN\"\ndflags \"-link-defaultlib-shared\""));
        let cached = if toolchain.name == "NEW" {
            "../home/.dub/packages/cached/1.0.0/cached"
        } else {
            "../home/.dub/packages/cached-1.0.0/cached"
        };
        for (name, folder, kind) in [
            ("bypath", "../bypath", "library"),
            ("local", "../local", "staticLibrary"),
            ("cached", cached, "library"),
            ("sourcelibrary", "../sourcelibrary", "sourceLibrary"),
            ("dynamiclibrary", "../dynamiclibrary", "dynamicLibrary"),
        ] {
            package.write(
                format!("{folder}/dub.json"),
                format!(r#"{{"name": "{name}", "version": "1.0.0", "targetType": "{kind}"}}"#),
            );
            package.write(format!("{folder}/source/{name}.d"), module(name) + "int one() { return 1; }\n");
            package.write(
                format!("source/use_{name}.d"),
                format!("import {name};\nunittest {{ assert(one == 1); }}\n"),
            );
        }
        package.run("dub add-local ../local").exits(0);
        // dub compiles a source library's tests along with the root's.
        compare(&package, "", "", 4);
    }
}

#[test]
fn a_source_or_dynamic_library_can_be_the_root() {
    for toolchain in toolchains() {
        for kind in ["sourceLibrary", "dynamicLibrary"] {
            compare(&package(&toolchain, &format!("targetType \"{kind}\"")), "", "", 2);
        }
    }
}

#[test]
fn a_single_file_is_a_package() {
    for toolchain in toolchains() {
        let source = format!("/+ dub.sdl:\nname \"tool\"\n+/\n{}void main() {{}}\n", module("tool"));
        let package = Package::empty(&toolchain).with("bin/tool.d", source);
        package
            .report("dub-sanitize address --single bin/tool.d")
            .exits(0)
            .gives(&["tool:6 passed", "tool:7 passed"]);
    }
}

#[test]
fn better_c_runs_every_test() {
    let source = "import core.stdc.stdlib;\nunittest {}\nunittest { assert(false); }\nstruct S { unittest {} }\n\
                  unittest { auto p = cast(int*) malloc(4); free(p); *p = 1; }\n";
    for toolchain in toolchains() {
        let package = package(&toolchain, "buildOptions \"betterC\"").with("source/cart.d", source);
        for (command, exit) in [("dub-sanitize address", 66), ("dub-valgrind", 99)] {
            package.report(command).exits(exit).gives(&[
                "cart:2 passed",
                "cart:3 failed",
                "cart:4 passed",
                "cart:5 memory",
            ]);
        }
    }
}

#[test]
fn tests_run_between_the_recipes_commands_in_its_folder_and_environment() {
    let steps = ["preGenerate", "preBuild", "postBuild", "postGenerate", "preRun", "postRun"];
    let commands: String =
        steps.iter().map(|step| format!("{step}Commands \"echo {step} >> $PACKAGE_DIR/log\"\n")).collect();
    let recipe = format!(
        "{commands}workingDirectory \"data\"\nrunEnvironments \"SHOP\" \"open\"\nstringImportPaths \"data\""
    );
    let source = "import std.file, std.process;
        unittest { assert(import(`price`) == readText(`price`) && environment[`SHOP`] == `open`); append(`../log`, \"test\\n\"); }";
    for toolchain in toolchains() {
        let log = |command: &str| {
            let package = package(&toolchain, &recipe).with("source/cart.d", source).with("data/price", "3");
            package.run(command).exits(0);
            package.read("log")
        };
        assert_eq!(log("dub-sanitize address"), log("dub test --compiler ldc2"));
    }
    package(&newest(), "postRunCommands \"false\"").run("dub-isolate").exits(1).says("postRunCommands");
}

#[test]
fn a_command_that_runs_dub_leaves_no_plain_dependency_in_our_build() {
    let stale =
        "import core.stdc.stdlib;\nint stale() { auto p = cast(int*) malloc(4); free(p); return *p; }\n";
    for toolchain in toolchains() {
        let package = package(&toolchain, "dependency \"stock\" path=\"stock\"\npreGenerateCommands \"$DUB build --root=tool --compiler=$DC -b unittest\"")
            .with("source/cart.d", "import stock;\nunittest { stale(); }\n")
            .with("stock/dub.sdl", "name \"stock\"\n")
            .with("stock/source/stock.d", stale)
            .with("tool/dub.sdl", "name \"tool\"\ndependency \"stock\" path=\"../stock\"\n")
            .with("tool/source/app.d", "import stock; void main() {}\n");
        package.report("dub-sanitize address").exits(66).gives(&["cart:2 memory"]);
    }
}

#[test]
fn coverage_from_all_workers_is_merged() {
    let source =
        "void used() {\nint x;\n}\nunittest { used(); }\nunittest { used(); }\nunittest { used(); }\n";
    for toolchain in toolchains() {
        let package = Package::library(&toolchain, source);
        package.run("dub-isolate -b unittest-cov").exits(0);
        let ours = package.read("source-cart.lst");
        package.run("dub test --compiler ldc2 -b unittest-cov").exits(0);
        assert!(ours.contains("3|int x;"), "{ours}");
        assert_eq!(ours, package.read("source-cart.lst"));
    }
}

#[test]
fn paths_may_hold_spaces_and_accents_and_the_call_may_come_from_below() {
    let stale = "module cart;\r\nimport core.stdc.stdlib;\r\n@(\"é\") unittest { auto p = cast(int*) malloc(4); free(p); *p = 1; }";
    for toolchain in every_compiler() {
        let mut package = Package::empty(&toolchain)
            .with("my café/dub.sdl", "name \"shop\"\r\n")
            .with("my café/source/big shelf/cart.d", format!("\u{feff}{stale}"))
            .with("../temp é/keep", "");
        let temporary = package.root.join("../temp é");
        package.report("dub-isolate --root 'my café' --list").exits(0).gives(&["cart:3 not-run"]);
        package.root.push("my café/source");
        let report =
            package.report(&format!("TMPDIR='{}' dub-sanitize address é", temporary.display())).exits(66);
        assert_eq!(report.gives(&["cart:3 memory"]).tests[0].findings[0]["file"], "source/big shelf/cart.d");
    }
}

#[test]
fn compilers_are_known_under_any_name() {
    let package = Package::library(&toolchains()[0], "unittest {}\nunittest { assert(false); }\n");
    for compiler in ["ldmd2", "gdc-12", &format!("{}-linux-gnu-gdc-12", std::env::consts::ARCH)] {
        package
            .report(&format!("dub-sanitize address --compiler {compiler}"))
            .exits(1)
            .gives(&["cart:1 passed", "cart:2 failed"]);
    }
    let other_dub = newest().folder.join("dub");
    package.run(&format!("DC= dub-isolate --dub {} --dub-arg --force cart:1", other_dub.display())).exits(0);
}

#[test]
fn a_package_that_nobody_here_wrote_runs_the_tests_that_dub_test_runs() {
    let recipe = "name \"mir-core\"\nversions \"mir_core_test\"\ndflags \"-preview=dip1008\"\n";
    let package = Package::empty(&toolchains()[0]).with("dub.sdl", recipe).with("source/keep", "");
    package.run("cp -r /usr/include/d/mir-core/mir source").exits(0);
    let plain = package.run("dub test --compiler ldc2").exits(0);
    let report = package.report("dub-sanitize address --no-leaks").exits(0);
    let modules: std::collections::BTreeSet<_> = report.tests.iter().map(|test| &test.file).collect();
    plain.says(&format!("{} modules passed", modules.len()));
}

#[test]
fn dubs_other_build_modes_instrument_dependencies_too() {
    let package = package(&newest(), "dependency \"stock\" path=\"stock\"")
        .with("source/cart.d", "import stock;\nunittest { stale(); }\n")
        .with("stock/dub.sdl", "name \"stock\"\n")
        .with(
            "stock/source/stock.d",
            "import core.stdc.stdlib;\nvoid stale() { auto p = cast(int*) malloc(4); free(p); *p = 1; }\n",
        );
    for mode in ["--build-mode=singleFile", "--combined", "--temp-build"] {
        package.report(&format!("dub-sanitize address --dub-arg={mode}")).exits(66).gives(&["cart:2 memory"]);
    }
}

#[test]
fn a_json_recipe_keeps_its_flags_its_copied_files_and_its_dependencys_tests() {
    let recipe = r#"{"name": "shop", "targetPath": "bin", "copyFiles": ["data/*"], "dflags": ["-checkaction=context"],
        "dependencies": {"stock": {"path": "stock"}}}"#;
    for toolchain in toolchains() {
        let package = Package::empty(&toolchain)
            .with("dub.json", recipe)
            .with("data/price", "3")
            .with("source/cart.d", "import core.sys.posix.unistd, stock;\nunittest { assert(!access(`bin/price`, R_OK)); }\nunittest { assert(one == 2); }\n")
            .with("stock/dub.json", r#"{"name": "stock", "buildOptions": ["unittests"]}"#)
            .with("stock/source/stock.d", "int one() { return 1; }\nunittest {}\n");
        let report = package.report("dub-isolate").exits(1);
        report.gives(&["cart:2 passed", "cart:3 failed", "stock:2 passed"]).ran.says("1 != 2");
    }
}

#[test]
fn a_test_may_start_its_own_binary_and_leave_a_thread_running() {
    let source = "import std.file, std.process, core.thread, core.stdc.stdlib;
shared static this() { if (environment.get(`CHILD`)) { auto p = cast(int*) malloc(4); free(p); exit(*p); } }
unittest { execute([thisExePath], [`CHILD`: `1`]); }
unittest { chdir(`/`); }
unittest { auto t = new Thread({ for (;;) Thread.sleep(1.hours); }); t.isDaemon = true; t.start(); }
";
    for toolchain in toolchains() {
        let report = Package::library(&toolchain, source).report("dub-sanitize address").exits(66);
        assert!(
            report.gives(&["cart:3 memory", "cart:4 passed", "cart:5 passed"]).json["errors"][0].is_null()
        );
    }
}

#[test]
fn dub_chooses_the_configuration_that_the_dependencies_allow() {
    let configurations = |body: &dyn Fn(&str) -> String| {
        ["windows", "posix"]
            .map(|system| format!("configuration \"{system}\" {{\n{}\n}}\n", body(system)))
            .concat()
    };
    let own = configurations(&|system| format!("subConfiguration \"stock\" \"{system}\""));
    let program = "configuration \"app\" {\ntargetType \"executable\"\n}\n";
    for toolchain in toolchains() {
        for first in ["", program] {
            let package = package(&toolchain, &format!("dependency \"stock\" path=\"stock\"\n{first}{own}"))
                .with(
                    "stock/dub.sdl",
                    format!("name \"stock\"\n{}", configurations(&|it| format!("platforms \"{it}\""))),
                )
                .with("stock/source/stock.d", "");
            compare(&package, "", "", 2);
        }
    }
}

#[test]
fn a_package_that_is_registered_under_dub_home_is_found_again_when_it_moves() {
    let package = package(&newest(), "dependency \"stock\" version=\"*\"")
        .with("../home/.dub/settings.json", r#"{"skipRegistry": "all", "dubHome": "$HOME/elsewhere"}"#);
    for folder in ["../one", "../two"] {
        package.write(format!("{folder}/dub.sdl"), "name \"stock\"\ntargetType \"library\"\n");
        package.write(format!("{folder}/source/stock.d"), "");
        package.run(&format!("dub add-local {folder} 1.0.0")).exits(0);
        package.run("dub-sanitize address").exits(0);
        assert!(!package.has(&format!("{folder}/libstock.a")));
        package.run(&format!("dub remove-local {folder}")).exits(0);
    }
    assert!(package.has("../home/elsewhere/packages/local-packages.json"));
}

#[test]
fn the_default_libraries_for_link_time_optimisation_are_replaced() {
    let package =
        package(&newest(), "dflags \"-flto=full\" \"-defaultlib=phobos2-ldc-lto,druntime-ldc-lto\"");
    package.report("dub-sanitize address").exits(0).gives(&["cart:3 passed", "cart:4 passed"]);
}
