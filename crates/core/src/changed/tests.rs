use tempfile::TempDir;

use super::*;
use crate::host::write_file;
use crate::test::{Marks, Test, TestId};

fn tree(files: &[(&str, &str)]) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().canonicalize().unwrap();
    files.iter().for_each(|(name, text)| write_file(&top.join(name), text).unwrap());
    (folder, top)
}

fn survey(top: &Path, root: &str) -> Territory {
    let registers = vec![top.join("home/local-packages.json")];
    Territory::survey(top, &Question { root: &top.join(root), revision: "HEAD", single: false, registers })
}

#[test]
fn only_prose_and_what_no_recipe_leads_to_are_irrelevant() {
    let recipe = "name \"shop\"\nlicense \"LICENSE\"\ntargetPath \".\"\ndependency \"dep\" path=\"../dep\"\n\
                  subPackage \"../part\"\nsourcePaths \".\" \"../common\"\ndflags \"-J$PACKAGE_DIR/docs/help\"\n\
                  preBuildCommands \"sh ../tools/make.sh\"";
    let (_folder, top) = tree(&[
        ("shop/dub.sdl", recipe),
        ("shop/source/a.d", "enum usage = import(\"usage.md\"); // see LICENSE"),
        ("dep/dub.json", r#"{"name": "dep", "dependencies": {"deep": {"path": "../modules/deep"}}}"#),
        ("home/local-packages.json", r#"[{"name": "local", "path": "../local"}]"#),
        ("linked/b.d", ""),
    ]);
    std::os::unix::fs::symlink("../../linked", top.join("shop/source/linked")).unwrap();
    let territory = survey(&top, "shop");
    for (bearing, files) in [
        (Bearing::None, "README.md other/x.d other/dub.sdl shop/README.md shop/LICENSE shop/docs/a/b.png"),
        (
            Bearing::None,
            "shop/.github/ci.yml shop/.gitignore shop/.dub/x.d shop/shop-test-library dep/README.md",
        ),
        (Bearing::Module, "shop/source/a.d shop/source/gone.di part/source/p.d common/c.d linked/b.d"),
        (Bearing::Unknown, "shop/dub.sdl shop/dub.selections.json shop/dub-sanitize.toml shop/source/c.c"),
        (Bearing::Unknown, "shop/usage.md shop/views/README.md shop/docs/help/a.md shop/tests/case.md"),
        (Bearing::Unknown, "dep/source/d.d modules/deep/e.d modules local/l.d tools/make.sh shop/license.c"),
    ] {
        for file in files.split(' ') {
            assert_eq!(territory.bearing(&top.join(file)), bearing, "{file}");
        }
    }
}

#[test]
fn a_recipe_that_may_name_any_path_makes_all_code_relevant() {
    for recipe in ["name \"a\"\nsourcePaths \"$ELSEWHERE\"", "name \"a"] {
        let (_folder, top) = tree(&[("shop/dub.sdl", recipe)]);
        assert_eq!(survey(&top, "shop").bearing(&top.join("other/x.d")), Bearing::Unknown);
    }
}

/// The modules whose tests run when `changed` does, or `None` for all.
fn reached(extra: &str, changed: &str, before: Option<&str>) -> Option<String> {
    let (_folder, top) = tree(&[
        ("dub.sdl", "name \"a\""),
        ("base.d", "module base; import top;"),
        ("top.d", "module top; unittest { import base : x; }"),
        ("lone.d", "module lone; // import base;"),
        ("deep/bare.d", ""),
        ("user.d", "module user; import deep.bare;"),
        ("extra.d", &format!("module extra; {extra}")),
    ]);
    let (territory, changed) = (survey(&top, ""), top.join(changed));
    let change = [(changed.as_path(), before.map(Source::parse))];
    let Reach::AllBut(unreached) = Graph::read(&territory.sources).reach(change.into_iter()) else {
        return None;
    };
    let runs = |module: &&str| {
        let (id, file) = (TestId(String::new()), Some(format!("{module}.d").into()));
        let test = Test {
            id,
            package: "a".into(),
            module: module.to_string(),
            file,
            line: None,
            marks: Marks::default(),
        };
        !unreached.contains(&test, &top)
    };
    Some(
        ["base", "top", "lone", "user", "extra", "unknown"]
            .into_iter()
            .filter(runs)
            .collect::<Vec<_>>()
            .join(" "),
    )
}

#[test]
fn a_change_reaches_its_importers_and_every_module_in_doubt() {
    assert_eq!(reached("import top;", "base.d", None).unwrap(), "base top extra unknown");
    assert_eq!(reached("", "deep/bare.d", None).unwrap(), "user unknown");
    assert_eq!(reached("mixin(code());", "lone.d", None).unwrap(), "lone extra unknown");
    assert_eq!(reached("import lone; void main() {}", "lone.d", None).unwrap(), "lone extra unknown");
}

#[test]
fn code_that_runs_without_an_import_reaches_everything() {
    assert_eq!(reached("import lone; static this() {}", "lone.d", None), None);
    assert_eq!(reached("", "extra.d", Some("module extra; static this() {}")), None);
    assert_eq!(reached("void main() {}", "extra.d", None), None);
    assert_eq!(reached("", "extra.d", Some("module renamed;")), None);
    assert_eq!(reached("", "gone.d", Some("")), None);
}
