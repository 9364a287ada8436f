//! What another process is running, from Linux's `/proc`.

use std::fs;
use std::time::Duration;

use rustix::process::Pid;

/// What a process that has not been waited for is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Occupation {
    Running {
        arguments: Vec<String>,
    },
    /// Only the first few letters of its name are left.
    Ended {
        name: String,
    },
}

/// `None` if the process has gone, or the system does not say.
pub(crate) fn occupation_of(process: Pid) -> Option<Occupation> {
    let read = |file: &str| fs::read(format!("/proc/{}/{file}", process.as_raw_pid())).ok();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    // A process has no arguments for a moment in the middle of `exec`, and again as it ends.
    for _ in 0..100 {
        if let Some(arguments) = read("cmdline")?.strip_suffix(b"\0") {
            return Some(Occupation::Running { arguments: arguments.split(|&b| b == 0).map(text).collect() });
        }
        let status = text(&read("stat")?);
        let (name, rest) = status.split_once('(')?.1.rsplit_once(") ")?;
        if rest.starts_with('Z') {
            return Some(Occupation::Ended { name: name.into() });
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    None
}
