//! The end of a command: the last errors, every report, and the exit code.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;
use std::time::Duration;

use super::recorder::Recorder;
use crate::app::options::{Action, Options, Settings};
use crate::base::error::{Error, OnPath};
use crate::base::exit::Exit;
use crate::base::host::Host;
use crate::base::text::counted;
use crate::model::outcome::{CheckerStatus, Outcome, Status, TestResult};
use crate::report::defect::Defect;
use crate::report::terminal::Format;
use crate::report::{github, human, json, junit, leftovers, sarif};
use crate::stages::run::Observer;

pub(super) fn conclude(
    host: Option<&Host>,
    options: &Options,
    recorder: &Recorder,
    elapsed: Duration,
) -> Exit {
    let terminal = recorder.terminal;
    terminal.end();
    let shortfall = shortfall(&recorder.outcome(), options);
    shortfall.into_iter().for_each(|error| recorder.error(error));
    if recorder.outcome().has_nothing_to_do() {
        recorder.note("no test is selected for this run, so there is nothing to do");
    }
    let notes = leftovers::notes(&recorder.outcome());
    notes.iter().for_each(|note| recorder.note(note));
    type Writer = fn(&Outcome, BufWriter<File>) -> io::Result<()>;
    for (path, write) in [(&options.junit, junit::write as Writer), (&options.sarif, sarif::write as Writer)]
    {
        let Some(path) = path else { continue };
        let written = create(path).and_then(|file| write(&recorder.outcome(), BufWriter::new(file)));
        written.on("write", path).unwrap_or_else(|error| recorder.error(error));
    }

    let outcome = recorder.outcome();
    if options.action() == Action::Run {
        // A program's own output may be the user's data, so what we have to say stays out of it.
        let say = |text: &str| if options.run { terminal.aside(text) } else { terminal.say(text) };
        let style = if options.run { terminal.side_style } else { terminal.style };
        if terminal.format == Format::Human && (!outcome.tests.is_empty() || !outcome.findings.is_empty()) {
            let is_new = |defect: &Defect| !recorder.has_drawn(defect.checker, defect.finding);
            human::problems(&outcome, is_new, |result| options.rerun(result), style)
                .for_each(|text| say(&text));
            let raw = host.and_then(|host| host.cache.publish(&outcome.raw_reports()));
            raw.inspect(|path| say(&format!("\nraw reports: {}\n", path.display())));
            say(&human::summary(&outcome, elapsed, style));
        }
        if std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
            terminal.relay(&github::annotations(&outcome));
        }
    }
    if terminal.format == Format::Json {
        terminal.write(|out| json::write(&outcome, out));
    }
    let cut_short = terminal.failure().inspect(|error| terminal.error(error));
    outcome.exit().or_worse(cut_short.map_or(Exit::Success, |error| error.exit))
}

/// Fails a run in which every checker was skipped, unless the user allows that for each.
pub(super) fn refuse_skips(runs: &[Settings], recorder: &Recorder) {
    let outcome = recorder.outcome();
    let has_skipped_all = outcome.checkers.iter().all(|checker| checker.status == CheckerStatus::Skipped);
    let reason = outcome.checkers.first().and_then(|checker| checker.reason.clone());
    let is_green = outcome.exit() == Exit::Success;
    drop(outcome);
    if let Some(reason) =
        reason.filter(|_| has_skipped_all && is_green && !runs.iter().all(|run| run.allows_skip))
    {
        let error = Error::new(Exit::NoTests, format!("no checker ran: {reason}"));
        recorder
            .error(error.with_help("in a CI matrix that has such compilers on purpose, add --allow-skip"));
    }
}

/// Why a run in which nothing failed is still no pass.
fn shortfall(outcome: &Outcome, options: &Options) -> Option<Error> {
    let emulated = outcome.tests.iter().filter(|result| result.needs_real_processor).count();
    if options.require && emulated > 0 {
        let tests = counted(emulated, "test");
        return Some(Error::unavailable(format!(
            "Valgrind cannot run {tests}, and --require does not allow a skip"
        )));
    }
    let counts = |result: &TestResult| {
        options.action() == Action::Debug || !matches!(result.status, Status::Skipped | Status::NotRun)
    };
    let was_asked = options.action() != Action::List
        && outcome.checkers.iter().any(|checker| checker.status == CheckerStatus::Ran);
    if !was_asked
        || outcome.exit() != Exit::Success
        || outcome.tests.iter().any(counts)
        || outcome.has_nothing_to_do()
    {
        return None;
    }
    let (message, help) = if !outcome.tests.is_empty() {
        ("every test was skipped", "see the reasons, or choose another checker")
    } else if !options.has_filters() {
        ("there are no tests to run", "write a unittest block, or choose another package or configuration")
    } else {
        ("no test matches", "--list shows the tests that there are")
    };
    Some(Error::new(Exit::NoTests, message).with_help(help))
}

fn create(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| File::create(path))
}
