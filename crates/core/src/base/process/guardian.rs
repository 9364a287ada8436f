//! A second process that clears up after this one, however it ends: SIGKILL runs no destructors.
//!
//! It reads duties from a pipe, and carries them out when the pipe closes.

use std::collections::{BTreeSet, HashSet};
use std::io::{self, BufRead, PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, getppid, kill_process, kill_process_group};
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
    /// The command is ending in good order, and waits for the guardian.
    Finish,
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
        self.assign(&Duty::Finish);
        self.duties = None;
        let _ = self.process.wait();
    }
}

/// The guardian's `main`.
pub(crate) fn serve(scratch: &Path) {
    linux::rename_process(c"dubsan-guardian"); // whoever kills the command by name must spare us
    let mut dying_command = getppid().and_then(|command| linux::exit_notice(command).ok());
    let (mut groups, mut targets) = (HashSet::new(), BTreeSet::new());
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        match serde_json::from_str(&line) {
            Ok(Duty::Kill(group)) => _ = groups.insert(group),
            Ok(Duty::Spare(group)) => _ = groups.remove(&group),
            Ok(Duty::PutBack(target)) => _ = targets.insert(target),
            Ok(Duty::Finish) => dying_command = None,
            Err(_) => {}
        }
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
    // A killed process closes its files one by one, so the command may still hold its locks on the packages.
    if let Some(exited) = dying_command {
        await_exit(&exited, 10);
    }
    targets.iter().for_each(Target::rescue);
    let _ = std::fs::remove_dir_all(scratch);
}

fn end(pid: Pid, kill: fn(Pid, Signal) -> rustix::io::Result<()>) {
    let exited = linux::exit_notice(pid);
    if let (Ok(()), Ok(exited)) = (kill(pid, Signal::KILL), exited) {
        await_exit(&exited, 1);
    }
}

fn await_exit(notice: &OwnedFd, seconds: i64) {
    let _ = poll(&mut [PollFd::new(notice, PollFlags::IN)], Some(&Timespec { tv_sec: seconds, tv_nsec: 0 }));
}
