//! The D runtime by itself: its unittests, and the rules of its layout.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use crate::harness::{Package, every_compiler, files_in, repository};

/// The runtime's folders, lowest first. A module may import from its own and from those before it.
const LAYERS: &[&str] = &[
    "platform",
    "support",
    "druntime",
    "tools",
    "gc.roots",
    "gc.checked",
    "gc",
    "leaks",
    "stress",
    "races.detector",
    "leftovers",
    "races.schedule",
    "races.tsan",
    "races",
    "races.valgrind",
    "checkers",
    "runner",
];

struct Module {
    /// Relative to `dubsan/`.
    file: String,
    source: String,
}

impl Module {
    fn layer(&self) -> usize {
        let Some((folder, _)) = self.file.rsplit_once('/') else { return LAYERS.len() };
        let folder = if self.processor().is_some() { "platform" } else { folder };
        let position = LAYERS.iter().position(|layer| *layer == folder.replace('/', "."));
        position.unwrap_or_else(|| panic!("{folder} is missing from LAYERS"))
    }

    /// The one processor that it is for.
    fn processor(&self) -> Option<&str> {
        Some(self.file.strip_prefix("platform/")?.split_once('/')?.0)
    }

    /// Whether it has any code on the processor that the tests run on.
    fn is_native(&self) -> bool {
        self.processor().is_none_or(|processor| processor == std::env::consts::ARCH)
    }

    fn words(text: &str) -> impl Iterator<Item = &str> {
        text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.').filter(|word| !word.is_empty())
    }

    fn code(&self) -> impl Iterator<Item = &str> {
        let lines = self.source.lines().filter(|line| !line.trim_start().starts_with('*'));
        lines.map(|line| line.split("//").next().unwrap())
    }

    /// The modules of ours that it imports, under any condition.
    fn imports(&self) -> BTreeSet<String> {
        let code = self.code().collect::<Vec<_>>().join("\n");
        let statements = code.split("import ").skip(1).map(|rest| rest.split(';').next().unwrap());
        statements
            .flat_map(Self::words)
            .filter(|word| word.starts_with("dubsan."))
            .map(String::from)
            .collect()
    }
}

fn modules() -> BTreeMap<String, Module> {
    let root = repository().join("dub-templates/runtime/dubsan");
    let read = |path: std::path::PathBuf| {
        let file = path.to_str().unwrap().to_owned();
        let name = file.strip_suffix(".d").unwrap().trim_end_matches("/package").replace('/', ".");
        (format!("dubsan.{name}"), Module { file, source: fs::read_to_string(root.join(path)).unwrap() })
    };
    files_in(&root).into_iter().map(read).collect()
}

#[test]
fn imports_only_go_down() {
    let modules = modules();
    for (name, module) in &modules {
        for imported in module.imports() {
            assert!(modules[&imported].layer() <= module.layer(), "{name} imports {imported} from above");
        }
    }
    let mut left: BTreeMap<_, _> = modules.iter().map(|(name, module)| (name, module.imports())).collect();
    while !left.is_empty() {
        let leaf = left.iter().find(|(_, imports)| imports.iter().all(|name| !left.contains_key(name)));
        let leaf = *leaf.unwrap_or_else(|| panic!("there is a cycle among {:?}", left.keys())).0;
        left.remove(leaf);
    }
}

#[test]
fn only_the_platform_layer_knows_the_platform() {
    for module in modules().values().filter(|module| !module.file.starts_with("platform/")) {
        for mark in ["core.sys.linux", "/proc/", "syscall(", "asm ", "X86_64", "AArch64", "libc.so"] {
            assert!(!module.code().any(|line| line.contains(mark)), "{} has `{mark}`", module.file);
        }
    }
}

#[test]
fn no_two_types_share_a_name() {
    let mut seen = BTreeMap::new();
    for module in modules().values().filter(|module| module.is_native()) {
        for line in module.code() {
            let words: Vec<_> = Module::words(line).collect();
            let types = words.windows(2).filter(|pair| ["struct", "class", "enum"].contains(&pair[0]));
            for name in types.map(|pair| pair[1]).filter(|name| name.starts_with(char::is_uppercase)) {
                let earlier = seen.insert(name.to_owned(), module.file.clone());
                assert_eq!(earlier, None, "{} declares {name} again", module.file);
            }
        }
    }
}

/// They are built for memcheck, whose requests do nothing outside Valgrind, and without the modules that hook
/// other code.
#[test]
fn the_runtimes_unittests_pass() {
    let modules = modules();
    let has_tests = |module: &Module| module.is_native() && module.source.contains(" unittest\n");
    let mut wanted: Vec<_> = modules.keys().filter(|name| has_tests(&modules[*name])).collect();
    let tested = wanted.len();
    let mut files = BTreeSet::new();
    while let Some(name) = wanted.pop() {
        let module = &modules[name];
        let needs_linker = module
            .code()
            .any(|line| ["__wrap_", "__sanitizer_", "__asan_"].iter().any(|name| line.contains(name)));
        if !needs_linker && files.insert(format!("dubsan/{}", module.file)) {
            wanted.extend(module.imports().iter().map(|name| modules.get_key_value(name).unwrap().0));
        }
    }
    let files = files.into_iter().collect::<Vec<_>>().join(" ");
    for toolchain in every_compiler() {
        let package = Package::empty(&toolchain).with("main.d", "void main() {}");
        for module in modules.values() {
            package.write(format!("dubsan/{}", module.file), &module.source);
        }
        let compile = match toolchain.compiler {
            "gdc" => {
                "gdc -funittest -Wall -Werror -fno-omit-frame-pointer -fversion=DubSan_memcheck -o units"
            }
            _ => "ldc2 -unittest -w --frame-pointer=all -d-version=DubSan_memcheck -of=units",
        };
        package.run(&format!("{compile} main.d {files}")).exits(0);
        package.run("./units").exits(0).says(&format!("{tested} modules passed unittests"));
    }
}
