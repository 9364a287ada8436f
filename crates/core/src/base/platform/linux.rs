//! The calls about processes that only Linux has.

use std::ffi::CStr;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::{fs, io};

use rustix::process::{Pid, PidfdFlags, Signal};

/// A descriptor that becomes readable when the process ends. It need not be our child.
pub(crate) fn exit_notice(pid: Pid) -> io::Result<OwnedFd> {
    Ok(rustix::process::pidfd_open(pid, PidfdFlags::empty())?)
}

pub(crate) fn make_pipe(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mkfifoat(rustix::fs::CWD, path, 0o600.into())?)
}

/// For a child about to exec. Sanitizer runtimes before LLVM 18.1 die under high ASLR entropy
/// (google/sanitizers#1716). Containers may forbid the call, and most kernels do not need it.
pub(crate) fn disable_address_randomization() {
    // SAFETY: `personality` takes no pointers and is safe between fork and exec.
    unsafe { libc::personality((libc::personality(0xffff_ffff) | libc::ADDR_NO_RANDOMIZE) as _) };
}

/// For a child about to exec, which shares our process group and so cannot be killed by group.
pub(crate) fn die_with_parent() {
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
}

/// A path that leads to the very file that a process runs, even if another has taken its name since.
pub(crate) fn executable_of(pid: Pid) -> std::path::PathBuf {
    format!("/proc/{}/exe", pid.as_raw_pid()).into()
}

/// Changes the name that `killall` and `pkill` go by.
pub(crate) fn rename_process(name: &CStr) {
    let _ = rustix::thread::set_name(name);
}

/// The processes that were started with this `NAME=value` in their environment.
pub(crate) fn processes_with(variable: &[u8]) -> Vec<Pid> {
    let has_it = |pid: &i32| {
        fs::read(format!("/proc/{pid}/environ"))
            .is_ok_and(|all| all.split(|&b| b == 0).any(|v| v == variable))
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|e| e.file_name().to_str()?.parse().ok())
        .filter(has_it)
        .filter_map(Pid::from_raw)
        .collect()
}
