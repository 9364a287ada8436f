//! A second process that clears up after this one, however it ends: SIGKILL runs no destructors.
//!
//! It reads duties from a pipe, and carries them out when the pipe closes.

use std::collections::{BTreeSet, HashSet};
use std::io::{self, BufRead, PipeWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde::{Deserialize, Serialize};

use crate::base::artifact_backup::Target;
use crate::base::platform::linux;

/// The first argument that makes one of our binaries act as the guardian. The scratch folder follows.
pub(crate) const ROLE: &str = "--as-guardian";

/// The variable that tests and their descendants carry, set to the scratch folder.
pub(super) const MARK: &str = "DUB_SANITIZE_RUN";

#[derive(Serialize, Deserialize)]
pub(super) enum Duty {
    Kill(i32),
    /// Cancels a `Kill`.
    Spare(i32),
    PutBack(Target),
}

pub(super) struct Guardian {
    duties: Option<PipeWriter>,
    process: duct::Handle,
}

impl Guardian {
    pub(super) fn start(scratch: &Path) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let process = duct::cmd!(std::env::current_exe()?, ROLE, scratch)
            .stdin_file(reader)
            .stdout_null()
            .stderr_null()
            .before_spawn(|process| {
                process.process_group(0); // out of reach of a signal to our group
                Ok(())
            })
            .start()?;
        Ok(Self { duties: Some(writer), process })
    }

    pub(super) fn assign(&self, duty: &Duty) {
        if let (Some(mut pipe), Ok(line)) = (self.duties.as_ref(), serde_json::to_string(duty)) {
            let _ = pipe.write_all(format!("{line}\n").as_bytes());
        }
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        self.duties = None;
        let _ = self.process.wait();
    }
}

/// The guardian's `main`.
pub(crate) fn serve(scratch: &Path) {
    linux::rename_process(c"dubsan-guardian"); // whoever kills the command by name must spare us
    let (mut groups, mut targets) = (HashSet::new(), BTreeSet::new());
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        match serde_json::from_str(&line) {
            Ok(Duty::Kill(group)) => groups.insert(group),
            Ok(Duty::Spare(group)) => groups.remove(&group),
            Ok(Duty::PutBack(target)) => targets.insert(target),
            Err(_) => false,
        };
    }
    for group in groups.into_iter().filter_map(Pid::from_raw) {
        end(group, kill_process_group);
    }
    // A marked process can fork while we look, so look again. One that cannot die must not hold us for ever.
    let mark = [MARK.as_bytes(), b"=", scratch.as_os_str().as_bytes()].concat();
    for strays in
        std::iter::repeat_with(|| linux::processes_with(&mark)).take(20).take_while(|s| !s.is_empty())
    {
        strays.into_iter().for_each(|stray| end(stray, kill_process));
    }
    targets.iter().for_each(Target::rescue);
    let _ = std::fs::remove_dir_all(scratch);
}

fn end(pid: Pid, kill: fn(Pid, Signal) -> rustix::io::Result<()>) {
    let exited = linux::exit_notice(pid);
    if let (Ok(()), Ok(exited)) = (kill(pid, Signal::KILL), exited) {
        let _ = poll(&mut [PollFd::new(&exited, PollFlags::IN)], Some(&Timespec { tv_sec: 1, tv_nsec: 0 }));
    }
}
