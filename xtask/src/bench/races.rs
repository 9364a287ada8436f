//! What our hooks cost under `thread`, against ThreadSanitizer by hand.

use anyhow::Result;

use super::builds::by_hand;
use super::collector::{IMPORTS, LOOPS};
use super::generate::suite;
use super::lab::{Lab, Target};

/// The hooks on the collector do little until the program has had a second thread.
const SECOND_THREAD: &str = "import core.thread; new Thread({}).start().join();";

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
    Ok(())
}
