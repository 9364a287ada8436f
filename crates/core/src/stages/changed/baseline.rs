//! What a run has shown about one suite under one checker, for later runs to compare with.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Change;
use super::change::Compared;
use super::listing::Listing;
use crate::base::cache::{Cache, Key};
use crate::base::error::Result;
use crate::base::fingerprint::Fingerprint;
use crate::model::test::TestId;

#[derive(Serialize, Deserialize)]
pub(super) struct Baseline {
    /// What the compiler, the linker, dub and we read, by real path.
    pub inputs: BTreeMap<PathBuf, Fingerprint>,
    /// The programs and libraries that dub puts into the tree.
    pub outputs: BTreeSet<PathBuf>,
    /// The files of the repository that the tests opened, and the folders that they listed.
    pub opened: BTreeMap<PathBuf, Fingerprint>,
    pub listed: BTreeSet<PathBuf>,
    /// A hash of the flags and options that bear on a verdict.
    pub settings: Key,
    /// Hashes of the other files' names, from `Listing::keys`.
    pub names: [Key; 2],
    /// A hash of the module constructors in the binary.
    pub constructors: Option<Key>,
    /// Whether a recipe has commands, which may read any file.
    pub has_commands: bool,
    pub passed: BTreeSet<TestId>,
    /// Whether `opened` covers every test that is not skipped, and whether each of those passed.
    pub is_complete: bool,
    pub has_all_passed: bool,
}

impl Baseline {
    pub(super) fn accounts_for(&self, file: &Path) -> bool {
        self.inputs.contains_key(file) || self.outputs.contains(file)
    }

    /// Whether `change` touches only files that neither the build nor any test reads.
    fn is_untouched_by(&self, change: &Change, listing: &Listing) -> bool {
        let is_harmless = |file: &PathBuf| {
            let is_unread = !self.inputs.contains_key(file) && !self.opened.contains_key(file);
            // A test may be failing for the very reason that this file is new.
            let is_known = || self.has_all_passed || change.repository.has(&change.revision, file);
            self.outputs.contains(file) || is_unread && listing.has_plain_file(file) && is_known()
        };
        // Work in progress is no part of a commit, and does not keep a commit of other files waiting.
        let is_committing = change.subject == Compared::Index;
        let still_holds = |(file, then): (&PathBuf, &Fingerprint)| {
            is_committing && (change.differing.contains(file) || change.untracked.contains(file))
                || then.is_current()
        };
        let [tracked, untracked] = listing.keys(|file| self.accounts_for(file));
        self.is_complete
            && !self.has_commands
            && (is_committing || change.differing.is_empty() && untracked == self.names[1])
            && tracked == self.names[0]
            && change.files.iter().all(is_harmless)
            && self.inputs.iter().chain(&self.opened).all(still_holds)
    }
}

/// Where to find the baselines of all the suites that one request covers under one checker, without asking dub.
pub(crate) struct Baselines(pub Key);

impl Baselines {
    pub(crate) fn set(&self, cache: &Cache, suites: &[Key]) {
        cache.put_value(self.0, &suites);
    }

    pub(crate) fn forget(&self, cache: &Cache) {
        cache.remove(self.0);
    }

    /// Whether `all` the baselines are there, and show that `change` cannot affect any test.
    pub(crate) fn rule_out(all: &[Self], cache: &Cache, change: &Change, root: &Path) -> Result<bool> {
        let mut baselines = vec![];
        for Self(key) in all {
            let Some(suites) = cache.get_value::<Vec<Key>>(*key) else { return Ok(false) };
            baselines.extend(suites.into_iter().map(|suite| cache.get_value::<Baseline>(suite)));
        }
        let listing = Listing::of(&change.repository, root)?;
        let is_untouched = |baseline: &Option<Baseline>| {
            baseline.as_ref().is_some_and(|baseline| baseline.is_untouched_by(change, &listing))
        };
        Ok(change.doubt.is_none() && !baselines.is_empty() && baselines.iter().all(is_untouched))
    }
}
