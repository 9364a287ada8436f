//! Follows one suite through a run: compares it with its baseline first, and leaves a new one afterwards.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::baseline::Baseline;
use super::graph::Graph;
use super::listing::{Listing, RealPaths};
use super::{Change, Reach};
use crate::base::cache::Key;
use crate::base::document::shown;
use crate::base::error::Result;
use crate::base::fingerprint::Fingerprint;
use crate::base::git::Repository;
use crate::base::host::Host;
use crate::base::platform::file_watch::{Accesses, FileWatch};
use crate::dlang::package::Suite;
use crate::dlang::recipe::RECIPE_NAMES;
use crate::dlang::source::Source;
use crate::model::test::TestId;
use crate::stages::build::GENERATED_MAIN;
use crate::stages::build::{BuildInputs, is_module};
use crate::stages::discover::Constructor;

/// A suite that has been built, and is about to run.
pub(crate) struct Tracked<'a> {
    /// Where its baseline is kept.
    pub key: Key,
    pub root: &'a Path,
    pub suite: &'a Suite,
    pub build: &'a BuildInputs,
    /// Our configuration and the suppression files.
    pub settings_files: &'a [PathBuf],
    /// A hash of the options that bear on a verdict.
    pub options: Key,
}

pub(crate) struct Tracker<'a> {
    host: &'a Host,
    change: Option<&'a Change<'a>>,
    key: Key,
    root: &'a Path,
    listing: Listing,
    before: Option<Baseline>,
    now: Baseline,
    knows_inputs: bool,
    watch: FileWatch,
    accesses: Accesses,
}

impl<'a> Tracker<'a> {
    /// Starts to watch which files are opened. `None` outside a git repository. Fails if `change` is about a commit
    /// that is not what was built.
    pub(crate) fn start(
        host: &'a Host,
        change: Option<&'a Change>,
        tracked: &Tracked<'a>,
    ) -> Result<Option<Self>> {
        let Tracked { key, root, suite, build, .. } = *tracked;
        let guessed = Repository::guess_around(host, root);
        let Some(repository) = change.map(|change| &change.repository).or(guessed.as_ref()) else {
            return Ok(None);
        };
        let listing = match Listing::of(repository, root) {
            Ok(listing) => listing,
            // A plain run must work without git.
            Err(cause) if change.is_none() => {
                tracing::info!("this run leaves no baseline for --changed: {cause}");
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        let mut real = RealPaths::default();
        let settings = suite.recipe_files.iter().chain(tracked.settings_files).cloned().map(Fingerprint::of);
        // The generated main file changes with the list of modules, and does nothing else.
        let built =
            build.files.values().filter(|file| !file.path.to_string_lossy().ends_with(GENERATED_MAIN));
        let mut now = Baseline {
            inputs: built.cloned().chain(settings).map(|file| (real.of(&file.path), file)).collect(),
            outputs: suite.targets.iter().map(|target| real.of(&target.path)).collect(),
            opened: Default::default(),
            listed: Default::default(),
            settings: Key::of((build.flags, tracked.options)),
            names: [key; 2],
            constructors: None,
            has_commands: suite.has_commands,
            passed: Default::default(),
            is_complete: false,
            has_all_passed: false,
        };
        now.names = listing.keys(|file| now.accounts_for(file));
        if let Some(change) = change {
            refuse_another_build(change, &now)?;
        }
        let (watch, before) = (FileWatch::start(listing.folders(&repository.top)), host.cache.get_value(key));
        // Should this run be killed, a test that it saw fail must not still count as passed.
        host.cache.remove(key);
        let (knows_inputs, accesses) = (build.is_complete, Accesses::default());
        Ok(Some(Self { host, change, key, root, listing, before, now, knows_inputs, watch, accesses }))
    }

    /// Does `work` of our own, whose reading of files is not the tests'. `is_alone` says that the test process
    /// has no thread that could be opening files meanwhile.
    pub(crate) fn unwatched<T>(&mut self, is_alone: bool, work: impl FnOnce(&mut Self) -> T) -> T {
        self.watch.drain_into(&mut self.accesses);
        let result = work(self);
        let mut ours = Accesses::default();
        self.watch.drain_into(&mut ours);
        self.accesses.is_partial |= ours.is_partial;
        if !is_alone {
            self.accesses
                .files
                .extend(ours.files.into_iter().filter(|file| !self.now.inputs.contains_key(file)));
        }
        result
    }

    /// What the change means for this suite, given the `constructors` in its binary. `None` if none is asked about.
    pub(crate) fn reach(&mut self, constructors: &[Constructor]) -> Option<Reach> {
        self.now.constructors = Some(Key::of(constructors));
        let change = self.change?;
        Some(match self.changed_modules(change) {
            Ok((before, modules)) => {
                let text_before = |file| change.repository.text_at(&change.revision, file);
                let changed = modules
                    .iter()
                    .map(|file| (file.as_path(), text_before(file).as_deref().map(Source::parse)));
                Graph::read(self.now.inputs.keys(), constructors, self.root)
                    .reach(changed, before.passed.clone())
            }
            Err(reason) => Reach::Everything(reason),
        })
    }

    /// Whether the suite, which is the one test `id`, has passed, and nothing that it reads has changed since.
    pub(crate) fn has_passed_unchanged(&self, id: &TestId) -> bool {
        match self.change.map(|change| self.changed_modules(change)) {
            Some(Ok((before, modules))) => modules.is_empty() && before.passed.contains(id),
            Some(Err(reason)) => {
                tracing::debug!("{id} runs, as {reason}");
                false
            }
            None => false,
        }
    }

    /// The baseline, and the modules that differ from it or from the revision. The error is a reason to run everything.
    fn changed_modules(
        &self,
        change: &Change,
    ) -> std::result::Result<(&Baseline, BTreeSet<PathBuf>), String> {
        let now = &self.now;
        if let Some(doubt) = &change.doubt {
            return Err(doubt.clone());
        }
        if !self.knows_inputs {
            return Err("the compiler does not list every file that it reads".into());
        }
        let before = self.before.as_ref().ok_or("no earlier run has shown which files the tests read")?;
        let mut files = change.files.clone();
        let toolchain = Graph::toolchain_folders(before.inputs.keys().chain(now.inputs.keys()));
        for file in before.inputs.keys().chain(now.inputs.keys()) {
            let has_changed = match (before.inputs.get(file), now.inputs.get(file)) {
                (Some(then), Some(now)) => !then.has_content_of(now),
                // Which parts of Phobos are read follows from the imports.
                _ => !toolchain.iter().any(|folder| file.starts_with(folder)),
            };
            files.extend(has_changed.then(|| file.clone()));
        }
        files.extend(
            before.opened.iter().filter(|(_, then)| !then.is_current()).map(|(file, _)| file.clone()),
        );

        let mut modules = BTreeSet::new();
        for file in files.into_iter().filter(|file| !now.outputs.contains(file)) {
            let is_new_in_a_listing = !before.inputs.contains_key(&file)
                && now.inputs.contains_key(&file)
                && file.ancestors().any(|folder| before.listed.contains(folder));
            if before.opened.contains_key(&file) || is_new_in_a_listing {
                return Err(format!("{} changed, and a test reads it", shown(&file)));
            } else if now.inputs.contains_key(&file) && is_d_source(&file) {
                modules.insert(file);
            } else if before.accounts_for(&file) || now.accounts_for(&file) || now.has_commands {
                return Err(format!("{} changed", shown(&file)));
            } else if !self.listing.has_plain_file(&file) {
                return Err(format!("{} changed, and a test may look for it", shown(&file)));
            }
        }
        if before.names != now.names {
            Err("files that a test may look for have come or gone".into())
        } else if before.settings != now.settings {
            Err("the build's flags or the options have changed".into())
        } else if before.constructors != now.constructors {
            Err("the module constructors have changed".into())
        } else {
            Ok((before, modules))
        }
    }

    /// Leaves the baseline as it was, after a run that gave no verdicts.
    pub(crate) fn restore(self) {
        self.before.inspect(|baseline| self.host.cache.put_value(self.key, baseline));
    }

    /// Leaves the new baseline. `tests` counts the tests that are not skipped. `ran` gives, for each that ran to a
    /// verdict, whether it passed, and `carried` are those that the change does not reach. Fails if the tests have
    /// read a file that is not as the commit has it.
    pub(crate) fn finish(mut self, tests: usize, ran: &[(&TestId, bool)], carried: &[&TestId]) -> Result<()> {
        self.watch.drain_into(&mut self.accesses);
        let Self { host, change, key, listing, before, mut now, accesses, .. } = self;
        let read: Vec<_> = accesses.files.iter().filter(|file| listing.contains(file)).collect();
        now.opened = read.iter().map(|&file| (file.clone(), Fingerprint::of(file.clone()))).collect();
        now.listed = accesses.folders;
        let passed = ran.iter().filter(|(_, passed)| *passed).map(|(id, _)| id);
        now.passed = passed.chain(carried).map(|&id| id.clone()).collect();
        now.is_complete = ran.len() + carried.len() >= tests && self.knows_inputs;
        now.has_all_passed = now.passed.len() >= tests;

        let kept = match before {
            // A run of a few tests says less than the baseline does, and only takes its failures out of that.
            Some(mut before) if !now.is_complete && change.is_none() => {
                for (id, _) in ran.iter().filter(|(_, passed)| !passed) {
                    before.passed.remove(id);
                    before.has_all_passed = false;
                }
                Some(before)
            }
            _ if accesses.is_partial => None,
            Some(before) if !carried.is_empty() => {
                now.listed.extend(before.listed);
                now.opened = before.opened.into_iter().chain(now.opened).collect();
                Some(now)
            }
            _ => Some(now),
        };
        let Some(change) = change else {
            kept.inspect(|baseline| host.cache.put_value(key, baseline));
            return Ok(());
        };
        // Without a full list of what was opened, any file may have been.
        let was_read = |file: &&PathBuf| kept.as_ref().is_none_or(|kept| kept.opened.contains_key(*file));
        let foreign_data =
            change.untracked.iter().filter(|file| read.contains(file) && !accesses.written.contains(*file));
        kept.as_ref().inspect(|baseline| host.cache.put_value(key, baseline));
        change.refuse_if_any(change.differing.iter().filter(was_read).chain(foreign_data))
    }
}

/// Fails if what was built is not what the commit would build.
fn refuse_another_build(change: &Change, built: &Baseline) -> Result<()> {
    let matters = |file: &&PathBuf| {
        built.inputs.contains_key(*file)
            || built.has_commands
            || !file.symlink_metadata().is_ok_and(|it| it.is_file())
    };
    let untracked: Vec<_> = change.untracked.iter().filter(|file| built.inputs.contains_key(*file)).collect();
    let graph = untracked
        .iter()
        .any(|file| is_module(file))
        .then(|| Graph::read(built.inputs.keys(), &[], Path::new("")));
    // A module that only lies there, and files that are a person's own or that a command made, change no verdict.
    let could_hide_a_defect = |file: &&PathBuf| match &graph {
        _ if change.files.contains(*file) || RECIPE_NAMES.iter().any(|name| file.ends_with(name)) => true,
        Some(graph) if is_d_source(file) => graph.is_used(file, |user| !change.untracked.contains(user)),
        _ => !built.has_commands && !PERSONAL_FILES.iter().any(|name| file.ends_with(name)),
    };
    change.refuse_if_any(
        change.differing.iter().filter(matters).chain(untracked.into_iter().filter(could_hide_a_defect)),
    )
}

/// Files that people often keep out of their commits.
const PERSONAL_FILES: [&str; 3] = ["dub.selections.json", "dub.settings.json", crate::model::CONFIG_FILE];

pub(super) fn is_d_source(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending == "d" || ending == "di")
}
