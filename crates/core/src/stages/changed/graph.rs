//! Follows imports backwards, from the changed modules to all that they can affect.
//!
//! The modules are those that the compiler read. Their imports come from their text, whatever the condition that
//! they stand under, and a module that may compute one counts as importing all.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::Reach;
use super::tracker::is_d_source;
use crate::base::document::shown;
use crate::dlang::source::Source;
use crate::model::test::{Test, TestId};
use crate::stages::discover::Constructor;

pub(super) struct Graph<'a> {
    modules: Vec<SourceModule<'a>>,
    /// For each module, those that import it.
    importers: Vec<Vec<usize>>,
    /// The modules whose code can run for a test that does not import them.
    acting: BTreeSet<usize>,
}

struct SourceModule<'a> {
    file: &'a PathBuf,
    source: Source,
}

/// The tests that a change cannot affect. A test of which we know nothing is not among them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unreached {
    names: HashSet<String>,
    reached_files: HashSet<PathBuf>,
    passed: BTreeSet<TestId>,
}

impl Unreached {
    /// A test in a mixin has one module's name and another's file, and either may be reached. One that `runs_any_code`
    /// is reached with any module.
    pub(crate) fn contains(&self, test: &Test, runs_any_code: bool, root: &Path) -> bool {
        let is_reached = |file: &PathBuf| self.reached_files.contains(&root.join(file));
        self.reached_files.is_empty()
            || !runs_any_code
                && self.names.contains(&test.module)
                && !test.file.as_ref().is_none_or(is_reached)
    }

    /// Whether the test passed in the run that the baseline comes from.
    pub(crate) fn has_passed(&self, test: &Test) -> bool {
        self.passed.contains(&test.id)
    }
}

impl<'a> Graph<'a> {
    /// `inputs` are the files that the build read, and the files of `constructors` count from `root`.
    pub(super) fn read(
        inputs: impl Iterator<Item = &'a PathBuf> + Clone,
        constructors: &[Constructor],
        root: &Path,
    ) -> Self {
        let toolchain = Self::toolchain_folders(inputs.clone());
        let files =
            inputs.filter(|file| is_d_source(file) && !toolchain.iter().any(|it| file.starts_with(it)));
        let modules: Vec<_> =
            files.filter_map(|file| Some(SourceModule { file, source: Source::read(file).ok()? })).collect();
        let mut by_name = HashMap::<&str, Vec<usize>>::new();
        for (index, module) in modules.iter().enumerate() {
            for name in &module.source.imports().modules {
                by_name.entry(name).or_default().push(index);
            }
        }
        let importers_of = |module: &SourceModule| {
            module.names().iter().filter_map(|name| by_name.get(name.as_str())).flatten().copied().collect()
        };
        let importers = modules.iter().map(importers_of).collect();
        let mut graph = Self { modules, importers, acting: BTreeSet::new() };
        graph.acting = graph.find_acting(constructors, root);
        graph
    }

    /// The folders among `inputs` that hold druntime and Phobos.
    pub(super) fn toolchain_folders<'b>(inputs: impl Iterator<Item = &'b PathBuf>) -> Vec<&'b Path> {
        let parents: BTreeSet<_> = inputs.flat_map(|file| file.ancestors().skip(1)).collect();
        let holds_a_library = |folder: &&Path| {
            folder.join("std/stdio.d").exists()
                || folder.join("core/memory.d").exists() && folder.join("object.d").exists()
        };
        parents.into_iter().filter(holds_a_library).collect()
    }

    fn find_acting(&self, constructors: &[Constructor], root: &Path) -> BTreeSet<usize> {
        let all = || 0..self.modules.len();
        let mut acting: BTreeSet<_> = all().filter(|&index| self.modules[index].acts_by_itself()).collect();
        // A template's constructor belongs to whichever module instantiates it or mixes it in.
        let mut lenders = vec![];
        for constructor in constructors {
            let file = root.join(&constructor.file).canonicalize().unwrap_or_default();
            let Some(index) = self.index_of(&file) else { continue };
            let is_own = |name: &String| constructor.function.starts_with(&format!("{name}."));
            acting.insert(index);
            if constructor.is_instance || !self.modules[index].names().iter().any(is_own) {
                lenders.push(index);
            }
        }
        acting.extend(self.with_importers(lenders));
        // The binary does not say where a variable with a C name was mixed in.
        let speakers = all().filter(|&index| self.modules[index].source.has_foreign_linkage()).collect();
        acting.extend(
            self.with_importers(speakers)
                .into_iter()
                .filter(|&index| self.modules[index].source.has_mixins()),
        );
        acting
    }

    /// Whether `file` acts by itself, or is imported by a file that `counts`.
    pub(super) fn is_used(&self, file: &Path, counts: impl Fn(&PathBuf) -> bool) -> bool {
        self.index_of(file).is_some_and(|index| {
            self.acting.contains(&index)
                || self.importers[index].iter().any(|&user| counts(self.modules[user].file))
        })
    }

    /// `changed` pairs each file with what it held before, if it was there. The tests that `passed` are the baseline's.
    pub(super) fn reach<'b>(
        &self,
        changed: impl Iterator<Item = (&'b Path, Option<Source>)>,
        passed: BTreeSet<TestId>,
    ) -> Reach {
        let mut starts = vec![];
        for (file, before) in changed {
            let Some(index) = self.index_of(file) else {
                return Reach::Everything(format!("{} changed", shown(file)));
            };
            if let Some(before) = before {
                if before.module_name() != self.modules[index].source.module_name() {
                    return Reach::Everything(format!("the module in {} has a new name", shown(file)));
                }
                if before.acts_without_import() {
                    return acts_on_all(file);
                }
            }
            if self.modules[index].source.has_main() {
                return acts_on_all(file);
            }
            starts.push(index);
        }
        if !starts.is_empty() {
            starts.extend(
                (0..self.modules.len()).filter(|&index| self.modules[index].source.imports().in_doubt),
            );
        }
        let reached = self.with_importers(starts);
        if let Some(&index) = reached.intersection(&self.acting).next() {
            return acts_on_all(self.modules[index].file);
        }

        let mut names: HashSet<_> = self.modules.iter().flat_map(SourceModule::names).collect();
        for name in reached.iter().flat_map(|&index| self.modules[index].names()) {
            names.remove(&name);
        }
        let reached_files = reached.iter().map(|&index| self.modules[index].file.clone()).collect();
        Reach::AllBut(Unreached { names, reached_files, passed })
    }

    /// `pending`, and every module that imports one of them, directly or not.
    fn with_importers(&self, mut pending: Vec<usize>) -> BTreeSet<usize> {
        let mut reached = BTreeSet::new();
        while let Some(index) = pending.pop() {
            if reached.insert(index) {
                pending.extend(&self.importers[index]);
            }
        }
        reached
    }

    fn index_of(&self, file: &Path) -> Option<usize> {
        self.modules.iter().position(|module| module.file == file)
    }
}

fn acts_on_all(file: &Path) -> Reach {
    Reach::Everything(format!("{} can affect tests that do not import it", shown(file)))
}

impl SourceModule<'_> {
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

    /// A test `main` that calls unit-threaded runs before every test.
    fn acts_by_itself(&self) -> bool {
        let calls_unit_threaded =
            || self.source.imports().modules.iter().any(|name| name.starts_with("unit_threaded"));
        self.source.acts_without_import() || self.source.has_main() && calls_unit_threaded()
    }
}
