//! What our hooks cost under `thread`, against ThreadSanitizer by hand, and what `--stress normal` adds.

use std::path::Path;

use anyhow::Result;

use super::builds::{VERDICTS, by_hand};
use super::collector::{IMPORTS, LOOPS};
use super::generate::suite;
use super::lab::{Lab, Target};

/// The hooks on the collector do little until the program has had a second thread.
const SECOND_THREAD: &str = "import core.thread; new Thread({}).start().join();";

const THREAD_IMPORTS: &str = "import core.thread, std.parallelism, std.range;";

/// What each row does, how many tests it has, and the body of each.
const THREADED: [(&str, usize, &str); 3] = [
    ("no threads", 200, "auto lock = new Object; foreach (i; 0 .. 1000) synchronized (lock) {}"),
    (
        "parallel loops",
        20,
        "auto all = new int[1000]; foreach (_; 0 .. 200) foreach (ref one; parallel(all)) one++;",
    ),
    (
        "threads and a lock",
        20,
        "int total; auto group = new ThreadGroup; \
         foreach (_; 0 .. 4) group.create({ foreach (i; 0 .. 20_000) synchronized total++; }); group.joinAll();",
    ),
];

pub fn rows(lab: &Lab) -> Result<()> {
    for (work, body) in LOOPS {
        let name = format!("Thread hooks, {work}");
        if !lab.wants(&name) {
            continue;
        }
        let package = lab.package(&suite(1, 1, IMPORTS, &format!("{SECOND_THREAD} {body}")))?;
        let other = by_hand(lab, &package)?;
        let ours = || lab.time(&package, "dub-sanitize thread -j1", &[0]);
        let baseline = || lab.time(&other, "dub test -b san-thread", &[0]);
        ours().and(baseline())?; // builds them
        lab.compare(&name, Target::WithinCpu(2.0), ours, baseline)?;
    }
    for (work, tests, body) in THREADED {
        stress_row(lab, work, &lab.package(&suite(1, tests, THREAD_IMPORTS, body))?)?;
    }
    Ok(())
}

pub fn stress_row(lab: &Lab, work: &str, package: &Path) -> Result<()> {
    let name = format!("Thread stress, {work}");
    if !lab.wants(&name) {
        return Ok(());
    }
    let under = |stress| lab.time(package, &format!("dub-sanitize thread -j1 --stress {stress}"), &VERDICTS);
    under("off")?; // builds it
    lab.compare(&name, Target::Within(1.5), || under("normal"), || under("off"))
}
