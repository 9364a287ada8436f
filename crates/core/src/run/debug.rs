//! `--debug`: one test, alone in its process, under gdb.

use crate::checker::{Destination, Setup};
use crate::discover::Case;
use crate::error::{Error, Result};
use crate::process::Command;

/// The collector stops threads with signals, which are no reason to stop the debugger.
const COMMANDS: [&str; 5] = [
    "set breakpoint pending on",
    "handle SIGUSR1 SIGUSR2 SIG34 SIG35 nostop noprint pass",
    "break _d_throw_exception",
    "rbreak ^_d_throw\\(dwarf\\)\\?$",
    "run",
];

/// Returns when the user leaves the debugger. `note` is told what is not as in a checked run.
pub fn debug(setup: &Setup, program: Command, case: &Case, note: impl Fn(&str)) -> Result<()> {
    let gdb = which::which("gdb").map_err(|_| {
        Error::unavailable("cannot find gdb on PATH").with_help("install it (on Debian: apt install gdb)")
    })?;
    let launch = setup.launch(program, Destination::Debugger)?;
    launch.notes.iter().for_each(|text| note(text));
    let options = COMMANDS.iter().flat_map(|command| ["-ex", command]).chain(["--quiet", "--args"]);
    let place = format!("{} {}", case.entry.object, case.entry.offset);
    let supervisor = &setup.host.supervisor;
    let command = supervisor.marked(launch.command.under(gdb, options)).env("DUB_SANITIZE_DEBUG", place);
    let debugger = supervisor.spawn_in_foreground(&command, false)?;
    debugger.group.wait();
    debugger.end();
    Ok(())
}
