//! The part of a repository that a package is built from, judged by the paths in its recipes.
//!
//! It errs towards too much: only prose, and what lies wholly outside, is said not to matter.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::Question;
use crate::config;
use crate::document::Document;
use crate::recipe::{self, Format};

/// Settings whose values may look like paths, and are nothing that a build reads.
const NOT_READ: &str = "name description authors license copyright homepage targetName targetPath version \
                        configuration dependency workingDirectory excludedSourceFiles";
const PROSE_ENDINGS: &str = "md markdown rst adoc txt html css dd pdf png jpg jpeg gif svg";
const PROSE_STEMS: &str = "readme license licence copying notice authors changelog contributing codeowners";
const TOOL_FILES: &str = ".git .editorconfig .pre-commit .vscode .idea .circleci .travis .mailmap .codecov";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bearing {
    None,
    /// D source, whose effect the imports tell.
    Module,
    /// Anything else that the build or a test may read.
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Dependency,
    /// The root package or one of its sub-packages.
    Own,
}

#[derive(Default)]
pub(super) struct Territory {
    top: PathBuf,
    packages: BTreeMap<PathBuf, Role>,
    /// Other files and folders that a recipe names, or that a symbolic link leads to.
    inputs: BTreeSet<PathBuf>,
    /// Every D file, by its real path.
    pub sources: BTreeSet<PathBuf>,
    recipe_words: BTreeSet<String>,
    source_text: OnceCell<Vec<Vec<u8>>>,
    /// Set when a recipe may name any path at all.
    unbounded: bool,
}

impl Territory {
    pub fn survey(top: &Path, question: &Question) -> Self {
        let mut territory = Self { top: top.to_owned(), unbounded: question.single, ..Self::default() };
        territory.add_package(question.root, Role::Own);
        for register in question.registers.iter().filter(|file| file.exists()) {
            territory.add_paths_in(register, Role::Dependency);
        }
        let mut pending: Vec<_> = territory.packages.keys().chain(&territory.inputs).cloned().collect();
        let mut seen = BTreeSet::new();
        while let Some(path) = pending.pop() {
            if path.starts_with(top) && seen.insert(path.clone()) {
                territory.visit(path, &mut pending);
            }
        }
        territory
    }

    pub fn bearing(&self, file: &Path) -> Bearing {
        let package = file.ancestors().find_map(|folder| self.packages.get_key_value(folder));
        let is_input = file.ancestors().any(|folder| self.inputs.contains(folder));
        let inside = package.and_then(|(folder, _)| file.strip_prefix(folder).ok());
        // git names a submodule by its folder alone.
        let holds_some = self.packages.keys().chain(&self.inputs).any(|path| path.starts_with(file));
        if inside.is_some_and(is_built_by_dub) || file.iter().any(|part| part == ".dub") {
            return Bearing::None;
        }
        if is_source(file) && (package.is_some() || is_input) && !self.unbounded {
            let is_dependency = package.is_some_and(|(_, role)| *role == Role::Dependency);
            return if is_dependency { Bearing::Unknown } else { Bearing::Module };
        }
        let is_outside = package.is_none() && !self.unbounded;
        let is_harmless =
            is_outside || is_prose(inside.or(file.strip_prefix(&self.top).ok()).unwrap_or(file));
        if is_input || holds_some || !is_harmless || self.mentions(file, is_outside) {
            return Bearing::Unknown;
        }
        Bearing::None
    }

    /// Whether a recipe has the file's name, or a string in the source ends with it.
    fn mentions(&self, file: &Path, is_outside: bool) -> bool {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let texts = self.source_text.get_or_init(|| self.sources.iter().flat_map(fs::read).collect());
        let is_in = |text: &Vec<u8>| {
            let mut ends =
                memchr::memmem::find_iter(text, name.as_bytes()).map(|at| text.get(at + name.len()));
            ends.any(|next| matches!(next, Some(b'"' | b'`')))
        };
        !is_outside && self.recipe_words.iter().any(|word| word.ends_with(&*name)) || texts.iter().any(is_in)
    }

    fn add_package(&mut self, folder: &Path, role: Role) {
        if self.packages.get(folder).is_some_and(|known| *known >= role) {
            return;
        }
        self.packages.insert(folder.to_owned(), role);
        self.inputs.insert(folder.join("views"));
        let selections = Some(folder.join("dub.selections.json")).filter(|file| file.exists());
        for file in recipe::find(folder).into_iter().chain(selections) {
            self.add_paths_in(&file, role);
        }
        let config = config::Config::load(folder).unwrap_or_default();
        self.inputs.extend(config.suppression_files().map(|file| real(file)));
    }

    fn add_paths_in(&mut self, file: &Path, role: Role) {
        let strings = Document::read(file).ok().and_then(|read| Format::of(file).strings(&read.text).ok());
        self.unbounded |= strings.is_none() && file.starts_with(&self.top);
        let folder = file.with_file_name("");
        for (key, value) in strings.into_iter().flatten() {
            match key.as_str() {
                "path" => self.add_package(&real(&folder.join(value)), Role::Dependency),
                "subPackage" | "subPackages" => self.add_package(&real(&folder.join(value)), role),
                // The package's folder is covered already, and only the code in it is read this way.
                "sourcePaths" | "importPaths" if real(&folder.join(&value)) == folder => {}
                _ if NOT_READ.split(' ').any(|name| name == key) => {}
                _ => {
                    let words = value.split(|c: char| c.is_whitespace() || "\"'=;<>|&\\".contains(c));
                    for word in words.chain([value.as_str()]).filter(|word| !word.is_empty()) {
                        self.add_word(word, &folder, key.contains("Path") || key.contains("File"));
                    }
                }
            }
        }
    }

    /// `word` is part of a flag or a command unless `is_path`.
    fn add_word(&mut self, word: &str, folder: &Path, is_path: bool) {
        self.recipe_words.insert(word.to_owned());
        let path = ["-I", "-J", "-L-L", "-L"].iter().find_map(|flag| word.strip_prefix(flag)).unwrap_or(word);
        let path = ["$PACKAGE_DIR", "${PACKAGE_DIR}", "$ROOT_PACKAGE_DIR"]
            .iter()
            .fold(path.to_owned(), |path, variable| path.replace(variable, "."));
        self.unbounded |= is_path && path.contains('$');
        // Of a pattern, the folder before its first wildcard.
        let fixed: PathBuf =
            Path::new(&path).iter().take_while(|part| !part.to_string_lossy().contains(['*', '?'])).collect();
        let input = real(&folder.join(&fixed));
        if fixed != Path::new("") && input.starts_with(&self.top) {
            self.inputs.insert(input);
        }
    }

    fn visit(&mut self, path: PathBuf, pending: &mut Vec<PathBuf>) {
        for entry in fs::read_dir(&path).into_iter().flatten().flatten() {
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            } else if kind.is_symlink() {
                pending.push(real(&path));
                self.inputs.insert(real(&path));
            } else if kind.is_dir() {
                pending.push(path);
            } else if kind.is_file() && is_source(&path) {
                self.sources.insert(path);
            }
        }
        if is_source(&path) && path.is_file() {
            self.sources.insert(path);
        }
    }
}

/// As git would name it. A path that is gone still has its `..` taken out.
fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        let mut tidy = PathBuf::new();
        for part in path.components() {
            match part {
                Component::ParentDir => _ = tidy.pop(),
                _ => tidy.push(part),
            }
        }
        tidy
    })
}

fn is_source(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending == "d" || ending == "di")
}

/// The binary that `dub test` leaves in a package's folder.
fn is_built_by_dub(inside: &Path) -> bool {
    inside.to_str().is_some_and(|name| name.contains("-test-") && !name.contains(['.', '/']))
}

/// Documents count as such only at the top or under `docs`: elsewhere they may be a test's data.
fn is_prose(inside: &Path) -> bool {
    let lower = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().to_lowercase();
    let among = |list: &str, word: String| list.split(' ').any(|known| known == word);
    let (first, name) = (lower(inside.iter().next()), lower(inside.file_name()));
    let is_document = among(PROSE_ENDINGS, lower(inside.extension())) && name != "cmakelists.txt"
        || among(PROSE_STEMS, name.split(['-', '_']).next().unwrap_or_default().to_owned())
            && inside.extension().is_none();
    TOOL_FILES.split(' ').any(|tool| first.starts_with(tool))
        || is_document && (first == name || first == "doc" || first == "docs" || name.starts_with("readme"))
}
