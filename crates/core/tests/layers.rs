//! Holds the source to the structure that `docs/architecture.md` describes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// From the lowest to the highest.
const LAYERS: [&str; 7] = ["base", "model", "dlang", "checker", "stages", "report", "app"];

struct SourceFile {
    /// Its folders and name below `src`, without the extension.
    path: Vec<String>,
    /// Without comments and unit tests, which may use anything.
    code: String,
}

fn sources() -> Vec<SourceFile> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).min_depth(2).into_iter().map(|entry| entry.unwrap().into_path());
    let is_code = |file: &Path| file.extension().is_some_and(|it| it == "rs") && !file.ends_with("tests.rs");
    let read = |file: &Path| {
        let text = std::fs::read_to_string(file).unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code = lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
        let name = file.strip_prefix(&root).unwrap().with_extension("");
        SourceFile { path: name.iter().map(|part| part.to_string_lossy().into_owned()).collect(), code }
    };
    files.filter(|file| is_code(file)).map(|file| read(&file)).collect()
}

/// The first two parts of each `crate::` path in `code`.
fn imports(code: &str) -> impl Iterator<Item = (&str, &str)> {
    code.split("crate::").skip(1).filter_map(|rest| {
        let (layer, rest) = rest.split_once("::")?;
        Some((layer, rest.split(|c: char| !c.is_alphanumeric() && c != '_').next()?))
    })
}

fn height(layer: &str) -> usize {
    LAYERS.iter().position(|name| *name == layer).unwrap_or_else(|| panic!("{layer} is not a layer"))
}

#[test]
fn each_layer_imports_only_those_below_it() {
    let sources = sources();
    assert!(sources.len() > 100);
    for file in &sources {
        for (layer, _) in imports(&file.code) {
            assert!(height(layer) <= height(&file.path[0]), "{} imports {layer}", file.path.join("/"));
        }
    }
}

#[test]
fn the_modules_of_a_layer_import_each_other_in_no_cycle() {
    let sources = sources();
    let mut needs = BTreeMap::<_, BTreeSet<_>>::new();
    // The checker layer is one module, whose definitions and their type refer to each other.
    for file in sources.iter().filter(|file| file.path[0] != "checker") {
        let own = (file.path[0].as_str(), file.path[1].as_str());
        needs.entry(own).or_default().extend(imports(&file.code).filter(|module| *module != own));
    }
    while let Some(&leaf) = needs.keys().find(|module| needs[module].iter().all(|it| !needs.contains_key(it)))
    {
        needs.remove(&leaf);
    }
    assert!(needs.is_empty(), "there is a cycle among {:?}", needs.keys());
}

#[test]
fn nothing_outside_the_checkers_asks_which_one_runs() {
    for file in sources().iter().filter(|file| file.path[0] != "checker") {
        for rest in file.code.split("Checker::").skip(1) {
            let name = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            let is_variant = name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase);
            assert!(!is_variant, "{} names Checker::{name}", file.path.join("/"));
        }
    }
}

#[test]
fn no_two_types_share_a_name() {
    let mut homes = BTreeMap::new();
    for file in &sources() {
        for line in file.code.lines() {
            let mut words = line
                .split([' ', '<', '(', ')', ':', ';'])
                .filter(|word| !["", "pub", "crate", "super"].contains(word));
            if let (Some("struct" | "enum" | "trait"), Some(name)) = (words.next(), words.next())
                && let Some(other) = homes.insert(name.to_owned(), file.path.join("/"))
            {
                panic!("{other} and {} both define {name}", file.path.join("/"));
            }
        }
    }
    assert!(homes.contains_key("Finding"));
}
