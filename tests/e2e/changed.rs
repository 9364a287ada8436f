//! `--changed`, and the two hooks that run it.

use std::fs;

use crate::harness::{Package, examples, newest, repository};

const CLEAN: &str = "module base;\nint one() { return 1; }\nunittest { one(); }\n";
const DEFECT: &str = "module base; import core.stdc.stdlib;
int one() { auto p = cast(int*) malloc(4); free(p); return *p; }\nunittest { one(); }\n";
const BASE: &str = "source/base.d";

/// `top` imports `base` by way of `middle`; `lone` imports nothing.
fn shop() -> Package {
    Package::empty(&newest())
        .with("dub.sdl", "name \"shop\"\n")
        .with("dub-sanitize.toml", "kinds = [\"address\"]\n")
        .with(BASE, CLEAN)
        .with("source/middle.d", "module middle; public import base;\n")
        .with("source/top.d", "module top;\nunittest { import middle; one(); }\n")
        .with("source/lone.d", "module lone;\nunittest {}\n")
}

#[test]
fn only_the_tests_that_a_change_can_reach_are_run() {
    let package = shop().committed_in(".");
    package.write(BASE, format!("{CLEAN}// edited\n"));
    package
        .run("dub-sanitize --changed")
        .exits(0)
        .says("every test runs, as no earlier run")
        .says("3 passed");
    package.write(BASE, DEFECT);
    package.write("source/fresh.d", "module fresh;\nunittest {}\n");
    let reached = ["base:3 memory", "top:2 memory", "fresh:2 passed"];
    package.report("dub-sanitize --changed").exits(66).gives(&reached);

    package.commit();
    package.report("dub-sanitize --changed").exits(0).gives(&[]);
    package.report("dub-sanitize --changed=HEAD~").exits(66).gives(&reached);
    package.run("dub-sanitize --changed=nowhere").exits(2).says("no revision called nowhere");

    package.write("dub.sdl", "name \"shop\" // edited\n");
    let report = package.report("dub-sanitize --changed").gives(&[&reached[..], &["lone:2 passed"]].concat());
    report.ran.says("every test runs, as dub.sdl changed");
}

#[test]
fn a_change_that_reaches_no_test_is_no_error_and_prose_needs_no_dub() {
    let package = shop();
    package.run("dub-sanitize --changed").exits(2).says("not in a git repository");
    let package = package.with("README.md", "").committed_in(".");
    package.run("dub-sanitize").exits(0);
    package.write("README.md", "# Shop\n");
    package.run("dub-sanitize --changed --dub no-such-dub").exits(0).says("nothing to do");
    package.write("source/idle.d", "module idle;\n");
    package.report("dub-sanitize --changed").exits(0).gives(&[]).ran.says("nothing to do");
    package.follow("ci");
}

#[test]
fn a_dependency_or_a_string_import_elsewhere_in_the_repository_runs_everything() {
    let recipe = "name \"shop\"\ndependency \"stock\" path=\"../stock\"\nstringImportPaths \"../texts\"\n";
    let package =
        Package::library(&newest(), "unittest { import stock; enum text = import(`README.md`); }\n")
            .with("dub.sdl", recipe)
            .with("../stock/dub.sdl", "name \"stock\"\n")
            .with("../stock/source/stock.d", "")
            .with("../texts/README.md", "")
            .with("../other/source/other.d", "")
            .committed_in("..");
    package.run("dub-isolate").exits(0);
    for (file, verdicts) in [
        ("../other/source/other.d", &[][..]),
        ("../stock/source/stock.d", &["cart:1 passed"]),
        ("../texts/README.md", &["cart:1 passed"]),
    ] {
        package.write(file, "enum edited = 1;\n");
        package.report("dub-isolate --changed").exits(0).gives(verdicts);
        package.commit();
    }
}

#[test]
fn the_git_hook_stops_a_defect_even_when_the_working_tree_hides_it() {
    let package = shop().with("README.md", "").committed_in(".");
    package.run("dub-sanitize init --hook").exits(0);
    package.run("git diff --exit-code").exits(0);
    package.write(BASE, DEFECT);
    package.run("git commit --all --message defect").exits(1).says("heap-use-after-free");

    package.run("git add source").exits(0);
    package.write(BASE, CLEAN);
    let staged = package.run("git ls-files --stage").stdout;
    package.run("git commit --message defect").exits(1).says("not staged").says(BASE);
    assert_eq!((package.run("git ls-files --stage").stdout, package.read(BASE)), (staged, CLEAN.into()));

    package.write(BASE, format!("{CLEAN}import helper;\n"));
    package.write("source/helper.d", "module helper;\n");
    package.run("git commit --all --message partial").exits(1).says("not staged").says("source/helper.d");
    package.run("git add source").exits(0);
    package.run("git commit --message whole").exits(0).says("2 passed");

    package.write(BASE, DEFECT);
    package.write("README.md", "# Shop\n");
    package.run("git add README.md").exits(0);
    package.run("git commit --message prose").exits(0).says("nothing to do");
}

#[test]
fn the_hook_follows_worktrees_and_sub_folders_and_hides_gits_variables_from_tests() {
    let source = "import core.stdc.stdlib;\nunittest { assert(!getenv(\"GIT_INDEX_FILE\") && !getenv(\"GIT_DIR\")); }\n";
    let package = shop().committed_in("..");
    package.run("git worktree add --quiet ../home/tree").exits(0);
    package.run("dub-sanitize init --hook --root ../home/tree/package").exits(0);
    assert!(package.read("../.git/hooks/pre-commit").contains("--root=package"));
    package.write("../home/tree/package/source/lone.d", source);
    package.run("git -C ../home/tree commit --all --message clean").exits(0).says("3 passed");
    package.write("../home/tree/package/source/base.d", DEFECT);
    package
        .run("git -C ../home/tree/package/source commit --message defect base.d")
        .exits(1)
        .says("2 failed");
}

#[test]
fn the_hook_honours_hooks_path_and_never_replaces_another() {
    let theirs = "#!/bin/sh\nmake lint\n";
    let package = shop().with("hooks/pre-commit", theirs).committed_in(".");
    package.run("git config core.hooksPath hooks").exits(0);
    let advice = "dub-sanitize --changed --workspace || exit";
    package.run("dub-sanitize init --hook").exits(2).says("already exists").says(advice);
    package.run("dub-sanitize init --hook --remove").exits(0).says("left alone");
    assert_eq!(package.read("hooks/pre-commit"), theirs);
    package.write("hooks/pre-commit", format!("{theirs}{advice}\n"));
    package.run("dub-sanitize init --hook").exits(0).says("already runs");

    fs::remove_file(package.root.join("hooks/pre-commit")).unwrap();
    package.run("dub-sanitize init --hook --check").exits(1);
    package.run("dub-sanitize init --hook").exits(0);
    assert!(package.has("hooks/pre-commit") && !package.has(".git/hooks/pre-commit"));
    package.run("dub-sanitize init --hook --remove").exits(0);
    assert!(!package.has("hooks/pre-commit"));
}

#[test]
fn a_hook_in_a_shared_folder_lets_other_repositories_commit() {
    let package = shop().committed_in(".");
    package.run("git config --global core.hooksPath ~/hooks").exits(0);
    package.run("dub-sanitize init --hook").exits(0);
    assert!(package.has("../home/hooks/pre-commit"));
    package.run("git init --quiet ../other").exits(0);
    package.run("git -C ../other commit --allow-empty --message first").exits(0);
}

#[test]
fn the_pre_commit_framework_runs_our_hook() {
    let manifest = fs::read(repository().join(".pre-commit-hooks.yaml")).unwrap();
    let ours = Package::empty(&newest()).with(".pre-commit-hooks.yaml", manifest).committed_in(".");
    let revision = ours.run("git rev-parse HEAD").stdout;
    let config = format!(
        "repos:\n- repo: {}\n  rev: {revision}  hooks: [{{id: dub-sanitize}}]\n",
        ours.root.display()
    );
    let package = shop().with(".pre-commit-config.yaml", config).committed_in(".");
    package.run("pre-commit install").exits(0);

    package.write(BASE, DEFECT);
    package.run("git add source").exits(0);
    package.write(BASE, CLEAN);
    package.run("git commit --message defect").exits(1).says("heap-use-after-free");
    package.write(BASE, format!("{CLEAN}// edited\n"));
    package.run("git commit --all --message clean").exits(0).says("Passed");

    package.write(BASE, DEFECT);
    package.write(".pre-commit-config.yaml", &examples("ci", "yaml")[0]);
    package.commit();
    package.run("pre-commit run --all-files").exits(1).says("3 tests");
    package.run("pre-commit run --from-ref HEAD~ --to-ref HEAD").exits(1).says("2 failed");

    // Whatever is staged, `--all-files` is about every file.
    package.write("README.md", "# Shop\n");
    package.run("git add README.md").exits(0);
    package.run("pre-commit run --all-files").exits(1).says("3 tests");
    package.run("git reset --quiet --hard").exits(0);
    package.run("git branch bad").exits(0);
    package.run("git checkout --quiet HEAD~ -- source").exits(0);
    package.commit();
    package.run("pre-commit run --from-ref main --to-ref bad").exits(1).says("cannot check bad").says(BASE);
}

#[test]
fn a_push_is_checked_as_the_commit_that_it_sends() {
    let config = format!(
        "{}        stages: [push]\n",
        examples("ci", "yaml")[0].split("        stages").next().unwrap()
    );
    let package = shop().with(".pre-commit-config.yaml", config).committed_in(".");
    package.run("git init --quiet --bare ../remote").exits(0);
    package.run("git remote add origin ../remote").exits(0);
    package.run("pre-commit install --hook-type pre-push").exits(0);
    package.run("git push origin main").exits(0);
    package.write(BASE, DEFECT);
    package.commit();
    package.run("git push origin main").exits(1).says("heap-use-after-free");
    package.write(BASE, CLEAN);
    package.run("git add source").exits(0);
    package.run("git push origin main").exits(1).says("cannot check");
}

#[test]
fn a_change_reaches_the_tests_that_meet_it_without_an_import() {
    let cases = [
        (
            "source/far.d",
            "extern (C) __gshared int size = #;",
            "extern (C) extern __gshared int size;",
            "size",
        ),
        ("source/far.d", "import registry; mixin Register!(#);", "import registry;", "total"),
        ("source/far.d", "import registry; Registered!(#) unused;", "import registry;", "total"),
        (
            "source/far.d",
            "class Far { override size_t toHash() { return #; } }",
            "",
            "Object.factory(`far.Far`).toHash",
        ),
        (
            "docs/one.md",
            "#",
            "import std.file;",
            "dirEntries(`docs`, SpanMode.shallow).front.readText != `0`",
        ),
        ("source/far.d", "//#", "import std.file;", "readText(`source/far.d`) != `//0`"),
        ("check", "exit #", "import std.process;", "execute([`sh`, `check`]).status"),
    ];
    let registry = "int total;\nmixin template Register(int n) { static this() { total += n; } }\n\
                    struct Registered(int n) { static this() { total += n; } }\n";
    for (path, text, head, condition) in cases {
        let package =
            Package::library(&newest(), &format!("{head}\nunittest {{ assert(!({condition})); }}\n"))
                .with("source/registry.d", registry)
                .with(path, text.replace('#', "0"))
                .committed_in(".");
        package.run("dub-isolate").exits(0);
        package.write(path, text.replace('#', "1"));
        // The second run has seen the change already, and must not take it for checked.
        for _ in 0..2 {
            package.report("dub-isolate --changed").exits(1).gives(&["cart:2 failed"]);
        }
    }
}

#[test]
fn a_commit_is_refused_if_the_tests_read_data_that_it_lacks() {
    let source =
        "import std.file;\nunittest { assert(readText(`data.txt`) == `good`); write(`out.txt`, `made`); }\n";
    let package =
        Package::library(&newest(), source).with("data.txt", "good").with("notes.txt", "").committed_in(".");
    package.write("dub-sanitize.toml", "kinds = [\"address\"]\n");
    package.run("dub-sanitize init --hook").exits(0);
    package.write("data.txt", "bad");
    package.run("git add dub.sdl data.txt").exits(0);
    package.write("data.txt", "good");
    package.run("git commit --message data").exits(1).says("not staged").says("data.txt");
    package.run("git add data.txt").exits(0);
    package.write("notes.txt", "unrelated");
    package.write("source/cart.d", format!("{source}// edited\n"));
    package.run("git add source").exits(0);
    package.run("git commit --message source").exits(0).says("1 passed");
}
