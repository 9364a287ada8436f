use std::collections::BTreeSet;

use super::Reach;
use super::graph::Graph;
use crate::base::files::write_file;
use crate::dlang::source::Source;
use crate::model::test::Test;
use crate::stages::discover::Constructor;
use crate::test_support::test_called;

/// The modules whose tests run when `changed` does, or `None` for all. The binary has the constructor `function`,
/// if that is given, and its code is in `base.d`.
fn reached(extra: &str, changed: &str, before: Option<&str>, function: Option<&str>) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().canonicalize().unwrap();
    let files = [
        ("base.d", "module base; import top;"),
        ("top.d", "module top; unittest { import base : x; }"),
        ("lone.d", "module lone; // import base;"),
        ("foreign.d", "module foreign; enum code = `extern (C) int size;`;"),
        ("deep/bare.d", ""),
        ("user.d", "module user; import deep.bare;"),
        ("extra.d", &format!("module extra; {extra}")),
    ];
    let inputs =
        files.map(|(name, text)| write_file(&top.join(name), text).map(|()| top.join(name)).unwrap());
    let constructor =
        function.map(|name| Constructor { file: "base.d".into(), function: name.into(), is_instance: false });
    let changed = top.join(changed);
    let change = [(changed.as_path(), before.map(Source::parse))];
    let graph = Graph::read(inputs.iter(), constructor.as_slice(), &top);
    let Reach::AllBut(unreached) = graph.reach(change.into_iter(), BTreeSet::new()) else { return None };
    let runs = |module: &&str| {
        let test = Test { file: Some(format!("{module}.d").into()), ..test_called(module, 1) };
        assert!(!unreached.contains(&test, true, &top));
        !unreached.contains(&test, false, &top)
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
    let reached = |extra, changed| reached(extra, changed, None, None).unwrap();
    assert_eq!(reached("import top;", "base.d"), "base top extra unknown");
    assert_eq!(reached("", "deep/bare.d"), "user unknown");
    for extra in ["mixin(code());", "import lone; void main() {}", "auto o = Object.factory(name);"] {
        assert_eq!(reached(extra, "lone.d"), "lone extra unknown", "{extra}");
    }
}

#[test]
fn code_that_runs_without_an_import_reaches_everything() {
    assert_eq!(reached("import lone; static this() {}", "lone.d", None, None), None);
    assert_eq!(reached("", "extra.d", Some("module extra; static this() {}"), None), None);
    assert_eq!(reached("extern (C) __gshared int size = 4;", "extra.d", None, None), None);
    assert_eq!(reached("import foreign; mixin(code);", "extra.d", None, None), None);
    assert_eq!(reached("void main() {}", "extra.d", None, None), None);
    assert_eq!(reached("", "extra.d", Some("module renamed;"), None), None);
    assert_eq!(reached("", "gone.d", Some(""), None), None);
}

#[test]
fn a_constructor_from_a_template_belongs_to_the_modules_that_import_it() {
    let with = |function| reached("import base;", "extra.d", None, Some(function));
    assert_eq!(with("base._staticCtor_L1_C1").unwrap(), "extra unknown");
    assert_eq!(with("extra.__mixin1._staticCtor_L1_C1"), None);
}
