//! From an edit to a verdict, against `dub test` with a build type that adds the sanitizer.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use dub_sanitize_core::internals::Source;

use super::generate;
use super::lab::{Cost, Lab, Target};
use crate::copy_folder;

/// By hand, findings and false alarms end as dub's own failure.
pub const VERDICTS: [i32; 4] = [0, 1, 2, 66];

/// A copy of `package` with the `san-*` build types.
pub fn by_hand(lab: &Lab, package: &Path) -> Result<PathBuf> {
    let copy = copy(lab, package)?;
    lab.time(&copy, "dub-sanitize init", &[0]).map(|_| copy)
}

pub fn copy(lab: &Lab, package: &Path) -> Result<PathBuf> {
    let copy = lab.new_folder()?;
    copy_folder(package, &copy).map(|()| copy)
}

pub fn rows(lab: &Lab, name: &str, package: &Path) -> Result<()> {
    for kind in ["address", "thread"] {
        let row = |work: &str| format!("{work}: {name}, {kind}");
        let works = [
            "Cold build",
            "Edit a leaf module",
            "Edit a leaf module, and run its tests",
            "Edit a central module",
            "Nothing changed",
            "`--list`",
        ]
        .map(row);
        if !works.iter().any(|work| lab.wants(work)) {
            continue;
        }
        let [cold, leaf, own_tests, central, unchanged, list] = &works;
        let ours = |folder: &Path| lab.time(folder, &format!("dub-sanitize {kind}"), &VERDICTS);
        let theirs = |folder: &Path| lab.time(folder, &format!("dub test -b san-{kind}"), &VERDICTS);

        if lab.wants(cold) {
            let primed = primed_cache(lab, kind)?;
            let from_cold = || from_cold(lab, package, &primed, kind);
            lab.compare(cold, Target::Faster(1.5), from_cold, || theirs(&by_hand(lab, package)?))?;
        }

        let (our_copy, their_copy) = (copy(lab, package)?, by_hand(lab, package)?);
        ours(&our_copy).and_then(|_| theirs(&their_copy))?;
        let (leaf_file, central_file) = leaf_and_centre(package)?;
        let edits = Cell::new(0);
        let after_edit = |folder: &Path, file: &Path, run: &dyn Fn(&Path) -> Result<Cost>| {
            edit(&folder.join(file), edits.replace(edits.get() + 1)).and_then(|()| run(folder))
        };
        for (work, file, least) in [(leaf, &leaf_file, 3.0), (central, &central_file, 1.5)] {
            let (ours, theirs) =
                (|| after_edit(&our_copy, file, &ours), || after_edit(&their_copy, file, &theirs));
            lab.compare(work, Target::Faster(least), ours, theirs)?;
        }
        let module = Source::read(&package.join(&leaf_file))?.module_name().unwrap_or_default().to_owned();
        let filtered = |folder: &Path| lab.time(folder, &format!("dub-sanitize {kind} {module}:"), &VERDICTS);
        lab.compare(
            own_tests,
            Target::Faster(5.0),
            || after_edit(&our_copy, &leaf_file, &filtered),
            || after_edit(&their_copy, &leaf_file, &theirs),
        )?;
        lab.compare(unchanged, Target::Faster(1.0), || ours(&our_copy), || theirs(&their_copy))?;
        let listing = || lab.time(&our_copy, &format!("dub-sanitize {kind} --list"), &[0]);
        lab.compare(list, Target::Beyond(0.1), listing, || lab.time(&our_copy, "dub describe", &[0]))?;
    }
    both_kinds(lab, name, package)
}

/// Bare `dub-sanitize`, against a build by hand for each of its two kinds.
fn both_kinds(lab: &Lab, name: &str, package: &Path) -> Result<()> {
    let row = format!("Cold build: {name}, both");
    if !lab.wants(&row) {
        return Ok(());
    }
    let primed = primed_cache(lab, "")?;
    let theirs = |kind| lab.time(&by_hand(lab, package)?, &format!("dub test -b san-{kind}"), &VERDICTS);
    let both = || Ok(theirs("address")?.and(theirs("thread")?));
    lab.compare(&row, Target::Faster(1.8), || from_cold(lab, package, &primed, ""), both)
}

/// A cache with just what is made once for each toolchain: our runtime, the self-test and the checked Phobos.
fn primed_cache(lab: &Lab, kind: &str) -> Result<PathBuf> {
    let cache = lab.new_folder()?;
    lab.time(&lab.package(&generate::suite(1, 1, "", ""))?, &with_cache(&cache, kind), &[0]).map(|_| cache)
}

fn from_cold(lab: &Lab, package: &Path, primed: &Path, kind: &str) -> Result<Cost> {
    // The cache keeps its path, which is part of some compiler flags.
    let pristine = copy(lab, primed)?;
    let cost = lab.time(&copy(lab, package)?, &with_cache(primed, kind), &VERDICTS)?;
    std::fs::remove_dir_all(primed)?;
    std::fs::rename(pristine, primed)?;
    Ok(cost)
}

fn with_cache(cache: &Path, kind: &str) -> String {
    format!("DUB_SANITIZE_CACHE={} dub-sanitize {kind}", cache.display())
}

/// The least imported module that has tests, of middling size among those, and the most imported one.
fn leaf_and_centre(package: &Path) -> Result<(PathBuf, PathBuf)> {
    let folder = ["source", "src"].map(|name| package.join(name)).into_iter().find(|folder| folder.is_dir());
    let files =
        walkdir::WalkDir::new(folder.unwrap_or(package.into())).sort_by_file_name().into_iter().flatten();
    let files =
        files.map(|file| file.into_path()).filter(|file| file.extension().is_some_and(|end| end == "d"));
    let sources = files.map(|file| Ok((Source::read(&file)?, file))).collect::<Result<Vec<_>>>()?;
    let importers = |name: &str| {
        sources
            .iter()
            .filter(|(other, _)| other.imports().modules.iter().any(|module| module == name))
            .count()
    };
    let mut ranked = vec![];
    for (source, file) in &sources {
        if let Some(name) = source.module_name() {
            ranked.push((
                importers(name),
                file.metadata()?.len(),
                source.has_unittests(),
                file.strip_prefix(package)?,
            ));
        }
    }
    ranked.sort();
    let tested: Vec<_> = ranked.iter().filter(|module| module.2).collect();
    let leaves: Vec<_> = tested.iter().filter(|module| module.0 == tested[0].0).collect();
    let (leaf, centre) =
        leaves.get(leaves.len() / 2).zip(ranked.last()).context("the package has no module with tests")?;
    Ok((leaf.3.into(), centre.3.into()))
}

/// Adds a function below the module declaration, which moves every line after it.
fn edit(file: &Path, number: usize) -> Result<()> {
    let text = fs::read_to_string(file)?;
    let declaration =
        text.lines().find(|line| line.starts_with("module ")).context("no module declaration")?;
    let added = format!("{declaration}\nprivate int addedByTheBenchmark{number}() {{ return {number}; }}");
    Ok(fs::write(file, text.replacen(declaration, &added, 1))?)
}
