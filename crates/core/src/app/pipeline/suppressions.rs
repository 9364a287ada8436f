//! Our suppressions in one command: gathered before it, and accounted for or added to after it.

use std::fs::File;
use std::path::Path;

use super::recorder::Recorder;
use crate::app::config::{self, Config};
use crate::app::options::{Action, Options, Settings};
use crate::base::document::{Document, shown};
use crate::base::error::{OnPath, Result};
use crate::base::host::Host;
use crate::base::text::counted;
use crate::base::text::printable;
use crate::checker::Stress;
use crate::model::checker::Checker;
use crate::model::finding::Category;
use crate::model::outcome::CheckerStatus;
use crate::report::terminal::Verbosity;
use crate::stages::run::Observer;
use crate::stages::suppress::{self, Suppression, Suppressor};

/// The entries of the configuration, and of each `.toml` file that it or the command line names.
pub(super) fn gather(options: &Options, config: &Config, root: &Path) -> Result<Suppressor> {
    let mut entries = config.entries.clone();
    let mut files: Vec<_> = options.suppressions.iter().chain(config.suppression_files()).collect();
    files.sort();
    files.dedup();
    for file in files {
        // A tool's own file is read too, so that a wrong path shows before the build.
        let document = Document::read(file)?;
        if suppress::is_ours(file) {
            entries.extend(Config::parse(&document)?.entries);
        }
    }
    Ok(Suppressor::new(entries, root, options.accept))
}

/// Says what the entries matched. `runs` has each checker's settings, and `whole` whether they covered
/// every package.
pub(super) fn account(
    suppressor: &Suppressor,
    options: &Options,
    runs: &[Settings],
    whole: bool,
    recorder: &Recorder,
) {
    let complete = whole && !recorder.has_seen_enough() && {
        let outcome = recorder.outcome();
        outcome.errors.is_empty() && outcome.deferred == 0
    };
    let ran = |checker: Checker| {
        let checkers = &recorder.outcome().checkers;
        checkers.iter().any(|result| result.name == checker.name() && result.status == CheckerStatus::Ran)
    };
    let mut searched = vec![];
    for settings @ Settings { checker, .. } in runs.iter().filter(|run| complete && ran(run.checker)) {
        if options.action() == Action::Run && !options.run && !options.has_filters() {
            let tries_many_schedules = settings.checking.stress == Stress::Hard;
            let sought = checker
                .definition()
                .categories
                .iter()
                .filter(|&&it| it != Category::Leak || settings.checking.leaks)
                // One schedule can miss a race that the next one meets.
                .filter(|it| !matches!(it, Category::Race | Category::Threading) || tries_many_schedules);
            searched.extend(sought.map(|&category| (*checker, category)));
        }
    }
    let uses = suppressor.uses(&searched);
    for used in &uses {
        let (place, reason) = (&used.entry, printable(&used.reason));
        match used.matches {
            0 => {
                recorder.terminal.remark("unused suppression", &format!("{place} matched nothing ({reason})"))
            }
            _ if recorder.terminal.verbosity < Verbosity::Verbose => {}
            count => recorder.note(&format!("{place} suppressed {} ({reason})", counted(count, "finding"))),
        }
    }
    let total: usize = uses.iter().map(|used| used.matches).sum();
    if total > 0 && recorder.terminal.verbosity < Verbosity::Verbose {
        recorder
            .note(&format!("{} suppressed; -v gives the count for each entry", counted(total, "finding")));
    }
    recorder.outcome().suppressions = uses;
}

/// Appends the entries that `--accept` has made to the configuration at `root`.
pub(super) fn save(
    host: &Host,
    suppressor: &Suppressor,
    before: &Config,
    root: &Path,
    recorder: &Recorder,
) -> Result<()> {
    let mut accepted = suppressor.accepted();
    if accepted.is_empty() {
        return Ok(());
    }
    // Under `make -j`, another run may be adding to the file, perhaps the same entries.
    let turn = File::open(root).on("open", root)?;
    host.supervisor.while_blocked(|| turn.lock()).on("lock", root)?;
    let document = Document::read_optional(&root.join(config::FILE_NAME))?;
    let now = Config::parse(&document)?.entries;
    let is_there = |entry: &Suppression| {
        now.iter().skip(before.entries.len()).any(|new| new.identity() == entry.identity())
    };
    let count = counted(accepted.len(), "suppression");
    accepted.retain(|entry| !is_there(entry));
    if !accepted.is_empty() {
        document.replace(&suppress::append(&document.text, &accepted))?;
    }
    recorder.note(&format!("accepted today's findings as {count} in {}", shown(&document.path)));
    Ok(())
}
