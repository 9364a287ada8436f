//! A package's own last commits, one after the other, as the edits that its maintainers really make.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::builds::{VERDICTS, copy};
use super::lab::{Lab, Target};

/// How many commits to try, as old ones may not build with today's compiler.
const CANDIDATES: usize = 100;

/// Prints no row unless `package` is the top of a git repository. Fails if a commit's tests, findings or
/// locations differ from those of a clean build in one piece.
pub fn row(lab: &Lab, name: &str, package: &Path, count: usize) -> Result<()> {
    let name = format!("A replayed commit: {name}, address");
    if !lab.wants(&name) || !package.join(".git").exists() {
        return Ok(());
    }
    let (ours, theirs) = (lab.new_folder()?, lab.new_folder()?);
    for folder in [&ours, &theirs] {
        duct::cmd!("git", "clone", "--quiet", package, folder).stderr_null().run()?;
    }
    let check_out =
        |folder: &Path, commit: &str| lab.time(folder, &format!("git checkout --force {commit}"), &[0]);

    // By hand every edit builds the whole package, so the order does not matter, and finding the commits times them.
    let log = duct::cmd!("git", "log", "--first-parent", "--format=%H", "--", "*.d").dir(package).read()?;
    let by_hand = |commit: &str| {
        check_out(&theirs, commit)?;
        lab.time(&theirs, "dub-sanitize init", &[0])?;
        lab.time(&theirs, "dub test -b san-address", &VERDICTS)
    };
    // The dependencies are built once, before anything is timed.
    by_hand("HEAD")?;
    let building = log.lines().take(CANDIDATES).filter_map(|commit| Some((commit, by_hand(commit).ok()?)));
    let mut commits: Vec<_> = building.take(count + 1).collect();
    commits.reverse();
    ensure!(commits.len() > 1, "fewer than two commits of {} build", package.display());

    let mut turns = vec![];
    for (commit, baseline) in commits {
        check_out(&ours, commit)?;
        turns.push((lab.time(&ours, "dub-sanitize address", &VERDICTS)?, baseline));
        let clean = answer(lab, &copy(lab, &ours)?, "DFLAGS=-singleobj")?;
        ensure!(answer(lab, &ours, "")? == clean, "at {commit}, the report is not that of a clean build");
    }
    // The oldest commit only sets the scene.
    lab.print_row(&name, Target::Faster(2.2), &turns[1..]);
    Ok(())
}

/// Each test with its status, and the kind and place of each of its findings.
fn answer(lab: &Lab, folder: &Path, variables: &str) -> Result<Vec<String>> {
    let output = lab.command(folder, &format!("{variables} dub-sanitize address --format json"))?.output()?;
    let report: Value = serde_json::from_slice(&output.stdout)?;
    let describe = |test: &Value| {
        let findings = test["findings"].as_array().into_iter().flatten();
        let places: Vec<_> =
            findings.map(|it| format!("{} {}:{}", it["kind"], it["file"], it["line"])).collect();
        format!("{} {} {places:?}", test["id"], test["status"])
    };
    Ok(report["tests"].as_array().into_iter().flatten().map(describe).collect())
}
