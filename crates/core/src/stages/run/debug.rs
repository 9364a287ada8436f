//! `--debug`: one test, alone in its process, under gdb.

use crate::base::error::{Error, Result};
use crate::base::platform::glibc;
use crate::base::process::Command;
use crate::checker::{Destination, Setup};
use crate::stages::discover::Case;

/// Has gdb run the test, and stop where it throws.
const COMMANDS: [&str; 4] =
    ["set breakpoint pending on", "break _d_throw_exception", "rbreak ^_d_throw\\(dwarf\\)\\?$", "run"];

/// Runs `case`, or else the whole program, and returns when the user leaves the debugger.
/// `note` is told what is not as in a checked run.
pub(crate) fn debug(setup: &Setup, program: Command, case: Option<&Case>, note: impl Fn(&str)) -> Result<()> {
    let gdb = which::which("gdb").map_err(|_| {
        Error::unavailable("cannot find gdb on PATH").with_help("install it (on Debian: apt install gdb)")
    })?;
    let launch = setup.launch(program, Destination::Debugger)?;
    launch.notes.iter().for_each(|text| note(text));
    // The collector stops threads with signals, which are no reason to stop the debugger.
    let signals = format!("handle {} nostop noprint pass", glibc::COLLECTOR_SIGNALS);
    let commands = [signals.as_str()].into_iter().chain(COMMANDS);
    let options = commands.flat_map(|command| ["-ex", command]).chain(["--quiet", "--args"]);
    let supervisor = &setup.host.supervisor;
    let mut command = supervisor.marked(launch.command.under(gdb, options));
    if let Some(Case { entry, .. }) = case {
        command = command.env("DUB_SANITIZE_DEBUG", format!("{} {}", entry.object, entry.offset));
    }
    let debugger = supervisor.spawn_in_foreground(&command, false)?;
    debugger.group.wait();
    debugger.end();
    Ok(())
}
