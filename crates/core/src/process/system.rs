//! The seam: every call that only Linux has.

#[cfg(not(target_os = "linux"))]
pub use elsewhere::*;
#[cfg(target_os = "linux")]
pub use linux::*;

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::CStr;
    use std::os::fd::OwnedFd;
    use std::path::Path;
    use std::{fs, io};

    use rustix::process::{Pid, PidfdFlags, Signal};

    /// A descriptor that becomes readable when the process ends. It need not be our child.
    pub fn exit_notice(pid: Pid) -> io::Result<OwnedFd> {
        Ok(rustix::process::pidfd_open(pid, PidfdFlags::empty())?)
    }

    pub fn make_pipe(path: &Path) -> io::Result<()> {
        Ok(rustix::fs::mkfifoat(rustix::fs::CWD, path, 0o600.into())?)
    }

    /// For a child about to exec. Sanitizer runtimes before LLVM 18.1 die under high ASLR entropy
    /// (google/sanitizers#1716). Containers may forbid the call, and most kernels do not need it.
    pub fn disable_address_randomization() {
        // SAFETY: `personality` takes no pointers and is safe between fork and exec.
        unsafe { libc::personality((libc::personality(0xffff_ffff) | libc::ADDR_NO_RANDOMIZE) as _) };
    }

    /// For a child about to exec, which shares our process group and so cannot be killed by group.
    pub fn die_with_parent() {
        let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
    }

    /// A path that leads to the very file that a process runs, even if another has taken its name since.
    pub fn executable_of(pid: Pid) -> std::path::PathBuf {
        format!("/proc/{}/exe", pid.as_raw_pid()).into()
    }

    /// Changes the name that `killall` and `pkill` go by.
    pub fn rename_process(name: &CStr) {
        let _ = rustix::thread::set_name(name);
    }

    /// The processes that were started with this `NAME=value` in their environment.
    pub fn processes_with(variable: &[u8]) -> Vec<Pid> {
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
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use std::io;
    use std::os::fd::OwnedFd;

    use rustix::process::Pid;

    pub fn exit_notice(_: Pid) -> io::Result<OwnedFd> {
        Err(unported())
    }

    pub fn make_pipe(_: &std::path::Path) -> io::Result<()> {
        Err(unported())
    }

    fn unported() -> io::Error {
        io::Error::new(io::ErrorKind::Unsupported, "running tests is implemented for Linux only")
    }

    pub fn disable_address_randomization() {}

    pub fn die_with_parent() {}

    pub fn executable_of(_: Pid) -> std::path::PathBuf {
        Default::default()
    }

    pub fn rename_process(_: &std::ffi::CStr) {}

    pub fn processes_with(_: &[u8]) -> Vec<Pid> {
        vec![]
    }
}
