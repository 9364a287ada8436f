//! Follows imports backwards, from the changed modules to all that they can affect.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::Reach;
use crate::document::shown;
use crate::source::Source;
use crate::test::Test;

pub(super) struct Graph<'a> {
    modules: Vec<Module<'a>>,
}

struct Module<'a> {
    file: &'a PathBuf,
    source: Source,
}

/// The modules that a change cannot affect. A test of which we know nothing is not among them.
#[derive(Clone, Debug, Default)]
pub struct Unreached {
    names: HashSet<String>,
    reached_files: HashSet<PathBuf>,
}

impl Unreached {
    /// A test in a template has one module's name and another's file, and either may be reached.
    pub fn contains(&self, test: &Test, root: &Path) -> bool {
        self.names.contains(&test.module)
            && test.file.as_ref().is_some_and(|file| !self.reached_files.contains(&root.join(file)))
    }
}

impl<'a> Graph<'a> {
    pub fn read(files: &'a BTreeSet<PathBuf>) -> Self {
        let module = |file: &'a PathBuf| Some(Module { file, source: Source::read(file).ok()? });
        Self { modules: files.iter().filter_map(module).collect() }
    }

    /// Whether `file` acts by itself, or is imported by a file that `counts`.
    pub fn is_used(&self, file: &Path, counts: impl Fn(&PathBuf) -> bool) -> bool {
        let Some(used) = self.modules.iter().find(|module| module.file == file) else { return false };
        let imports =
            |module: &Module| module.source.imports().modules.iter().any(|name| used.answers_to(name));
        used.source.acts_without_import()
            || self.modules.iter().any(|module| imports(module) && counts(module.file))
    }

    /// `changed` pairs each file with what it held before, if it was there.
    pub fn reach<'b>(&self, changed: impl Iterator<Item = (&'b Path, Option<Source>)>) -> Reach {
        let mut pending = vec![];
        for (file, before) in changed {
            let Some(index) = self.modules.iter().position(|module| module.file == file) else {
                return Reach::Everything(format!("{} is gone", shown(file)));
            };
            let now = &self.modules[index].source;
            if before.as_ref().is_some_and(|before| before.module_name() != now.module_name()) {
                return Reach::Everything(format!("the module in {} has a new name", shown(file)));
            }
            if before.iter().chain([now]).any(|source| source.acts_without_import() || source.has_main()) {
                return acts_on_all(file);
            }
            pending.push(index);
        }

        let mut importers = HashMap::<&str, Vec<usize>>::new();
        for (index, module) in self.modules.iter().enumerate() {
            pending.extend(module.source.imports().in_doubt.then_some(index));
            for name in &module.source.imports().modules {
                importers.entry(name).or_default().push(index);
            }
        }
        let mut reached = BTreeSet::new();
        while let Some(index) = pending.pop() {
            let module = &self.modules[index];
            if module.source.acts_without_import() {
                return acts_on_all(module.file);
            }
            if reached.insert(index) {
                pending
                    .extend(module.names().iter().filter_map(|name| importers.get(name.as_str())).flatten());
            }
        }

        let mut names: HashSet<_> = self.modules.iter().flat_map(Module::names).collect();
        for name in reached.iter().flat_map(|&index| self.modules[index].names()) {
            names.remove(&name);
        }
        let reached_files = reached.iter().map(|&index| self.modules[index].file.clone()).collect();
        Reach::AllBut(Unreached { names, reached_files })
    }
}

fn acts_on_all(file: &Path) -> Reach {
    Reach::Everything(format!("{} can affect tests that do not import it", shown(file)))
}

impl Module<'_> {
    /// Without a declaration, a module takes the name under which it is imported: any tail of its path.
    fn names(&self) -> Vec<String> {
        if let Some(name) = self.source.module_name() {
            return vec![name.to_owned()];
        }
        let path = self.file.with_extension("");
        let mut parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
        parts.pop_if(|stem| stem == "package");
        (1..parts.len()).map(|first| parts[first..].join(".")).collect()
    }

    fn answers_to(&self, name: &str) -> bool {
        self.names().iter().any(|own| own == name)
    }
}
