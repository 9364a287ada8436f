//! Starts processes in groups of their own, and ends every group when a signal asks us to stop.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::guardian::{self, Duty, Guardian};
use super::{Command, Output};
use crate::base::artifact_backup::Target;
use crate::base::error::{Error, Result};
use crate::base::exit::Exit;
use crate::base::platform::linux;
use crate::base::sync::lock;

pub(crate) struct Supervisor {
    state: Arc<Mutex<Supervision>>,
    /// Set from the moment at which a signal arrives until it has been dealt with.
    has_new_signal: Arc<AtomicBool>,
    guardian: Guardian,
    mark: OsString,
}

#[derive(Default)]
struct Supervision {
    groups: HashSet<Pid>,
    /// The groups that a signal spares for now, each with its parent.
    reprieves: HashMap<Pid, Option<Pid>>,
    /// A program that has the terminal, and decides for itself what a signal means.
    foreground: Option<Pid>,
    /// Whether we are blocked on something that no killed child would release.
    blocked: bool,
    stopped_by: Option<u8>,
}

impl Supervisor {
    pub(crate) fn start(scratch: &Path) -> Result<Self> {
        let failed = |cause| Error::unavailable(format!("cannot set up process supervision: {cause}"));
        let state = Arc::<Mutex<Supervision>>::default();
        let (stops, has_new_signal) = ([SIGINT, SIGTERM, SIGHUP, SIGQUIT], Arc::<AtomicBool>::default());
        for signal in stops {
            signal_hook::flag::register(signal, has_new_signal.clone()).map_err(failed)?;
        }
        let mut signals = SignalsInfo::<WithRawSiginfo>::new(stops).map_err(failed)?;
        // No thread will ever deal with one that came between those two steps.
        has_new_signal.store(false, SeqCst);
        let (shared, is_new) = (state.clone(), has_new_signal.clone());
        std::thread::spawn(move || {
            for signal in signals.forever() {
                lock(&shared).on_signal(signal.si_signo, signal.si_code == libc::SI_KERNEL);
                is_new.store(false, SeqCst);
            }
        });
        Ok(Self {
            state,
            has_new_signal,
            guardian: Guardian::start(scratch).map_err(failed)?,
            mark: scratch.into(),
        })
    }

    /// The signal that asked us to stop, as an error.
    pub(crate) fn check_stopped(&self) -> Result<()> {
        let stopped_by = lock(&self.state).stopped_by;
        stopped_by.map_or(Ok(()), |signal| Err(Error::new(Exit::Signal(signal), "interrupted")))
    }

    /// Runs `wait`, during which a signal ends this process at once. The guardian clears up.
    pub(crate) fn while_blocked<T>(&self, wait: impl FnOnce() -> T) -> T {
        lock(&self.state).blocked = true;
        let result = wait();
        lock(&self.state).blocked = false;
        result
    }

    /// Has `targets` put back should this process be killed.
    pub(crate) fn restore_if_killed<'a>(&self, targets: impl IntoIterator<Item = &'a Target>) {
        targets.into_iter().for_each(|target| self.guardian.assign(&Duty::PutBack(target.clone())));
    }

    /// Marks a command so that its descendants are ended with us even if they leave its group.
    pub(crate) fn marked(&self, command: Command) -> Command {
        command.env(guardian::MARK, &self.mark)
    }

    /// Runs a tool to its end. Failure to start is an error; its exit status is not.
    pub(crate) fn capture(&self, command: &Command) -> Result<Output> {
        let child = self.start_group(command, command.expression().stdout_capture().stderr_capture())?;
        let output = child.handle.wait().map_err(|cause| command.cannot_start(cause))?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let output =
            Output { status: output.status, stdout: text(&output.stdout), stderr: text(&output.stderr) };
        tracing::debug!(pid = child.group.pid.as_raw_pid(), "ended with {}", output.status);
        child.let_go();
        self.check_stopped().map(|()| output)
    }

    /// Starts a process with empty input, and both of its outputs going to `output`.
    pub(crate) fn spawn(&self, command: &Command, output: OwnedFd) -> Result<Child<'_>> {
        self.start_group(command, command.expression().stderr_to_stdout().stdout_file(output))
    }

    /// Starts a process that shares our terminal. With `spare_stdout`, what it prints goes to standard error.
    pub(crate) fn spawn_in_foreground(&self, command: &Command, spare_stdout: bool) -> Result<Child<'_>> {
        let expression =
            if spare_stdout { command.expression().stdout_to_stderr() } else { command.expression() };
        let child = self.start_child(command, expression, false)?;
        lock(&self.state).foreground = Some(child.group.pid);
        Ok(child)
    }

    /// Takes charge of a process that leads its own group, though it need not be our child.
    pub(crate) fn adopt(&self, pid: Pid) -> Result<Group<'_>> {
        let group = self.watch(pid, true)?;
        self.guardian.assign(&Duty::Kill(pid.as_raw_pid()));
        let mut state = lock(&self.state);
        state.groups.insert(pid);
        if state.stopped_by.is_some() {
            group.kill();
        }
        Ok(group)
    }

    fn watch(&self, pid: Pid, leads: bool) -> Result<Group<'_>> {
        let exited = linux::exit_notice(pid).map_err(|cause| {
            Error::unavailable(format!("cannot watch process {}: {cause}", pid.as_raw_pid()))
        })?;
        Ok(Group { supervisor: self, pid, exited, leads, ends_with_us: true })
    }

    fn start_group(&self, command: &Command, expression: duct::Expression) -> Result<Child<'_>> {
        self.start_child(command, expression.stdin_null(), true)
    }

    fn start_child(
        &self,
        command: &Command,
        expression: duct::Expression,
        own_group: bool,
    ) -> Result<Child<'_>> {
        let prepare = move || {
            linux::disable_address_randomization();
            if own_group {
                rustix::process::setpgid(None, None)?
            } else {
                linux::die_with_parent()
            }
            io::Result::Ok(())
        };
        let expression = expression.before_spawn(move |process| {
            // SAFETY: `prepare` makes plain system calls, with no allocation or lock.
            unsafe { process.pre_exec(prepare) };
            Ok(())
        });
        let handle = expression.start().map_err(|cause| command.cannot_start(cause))?;
        let pid = Pid::from_raw(handle.pids()[0] as i32).expect("a started process has an id");
        tracing::debug!(pid = pid.as_raw_pid(), "started {command}");
        let group = if own_group { self.adopt(pid) } else { self.watch(pid, false) };
        Ok(Child { group: group.inspect_err(|_| drop(handle.kill()))?, handle })
    }
}

impl Supervision {
    fn on_signal(&mut self, number: i32, is_from_terminal: bool) {
        if let Some(program) = self.foreground {
            // The terminal sends its own signals to the whole foreground group.
            if let Some(signal) =
                Signal::from_named_raw(number).filter(|_| !is_from_terminal || number == SIGHUP)
            {
                let _ = kill_process(program, signal);
            }
            return;
        }
        if self.blocked {
            std::process::exit(128 + number);
        }
        self.stopped_by.get_or_insert(number as u8);
        self.kill_groups();
    }

    fn kill_groups(&self) {
        let is_spared =
            |group| self.reprieves.iter().any(|(&pid, &parent)| pid == group || parent == Some(group));
        for &group in self.groups.iter().filter(|&&group| !is_spared(group)) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

/// A running process and all that it started. Dropping it kills them.
pub(crate) struct Group<'a> {
    supervisor: &'a Supervisor,
    pid: Pid,
    exited: OwnedFd,
    /// False for a foreground process, which is in our own group.
    leads: bool,
    ends_with_us: bool,
}

impl Group<'_> {
    pub(crate) fn pid(&self) -> Pid {
        self.pid
    }

    /// Readable once the first process has ended.
    pub(crate) fn exited(&self) -> BorrowedFd<'_> {
        self.exited.as_fd()
    }

    /// Signals the first process only.
    pub(crate) fn signal(&self, signal: Signal) {
        let _ = kill_process(self.pid, signal);
    }

    /// Runs `work`, during which a signal that stops us spares this group, so that it can say where it is. It also
    /// spares the group of the `parent` that this one would die with. `work` must look at `is_stopping` now and then.
    pub(crate) fn reprieved<T>(&self, parent: Option<Pid>, work: impl FnOnce() -> T) -> T {
        lock(&self.supervisor.state).reprieves.insert(self.pid, parent);
        let result = work();
        let mut state = lock(&self.supervisor.state);
        state.reprieves.remove(&self.pid);
        if state.stopped_by.is_some() {
            state.kill_groups();
        }
        result
    }

    /// Whether a signal has asked us to stop.
    pub(crate) fn is_stopping(&self) -> bool {
        self.supervisor.check_stopped().is_err()
    }

    /// Returns when the first process has ended.
    pub(crate) fn wait(&self) {
        while poll(&mut [PollFd::new(&self.exited, PollFlags::IN)], None) == Err(rustix::io::Errno::INTR) {}
    }

    pub(crate) fn kill(&self) {
        if self.leads {
            let _ = kill_process_group(self.pid, Signal::KILL);
        }
        self.signal(Signal::KILL); // it may have moved to another group
    }
}

impl Drop for Group<'_> {
    fn drop(&mut self) {
        if self.ends_with_us {
            self.kill();
        }
        // Ctrl-C reaches a foreground program and us together, and is the program's even if that is quicker to act.
        while !self.leads && self.supervisor.has_new_signal.load(SeqCst) {
            std::thread::yield_now();
        }
        let mut state = lock(&self.supervisor.state);
        state.groups.remove(&self.pid);
        state.foreground.take_if(|pid| *pid == self.pid);
        self.supervisor.guardian.assign(&Duty::Spare(self.pid.as_raw_pid()));
    }
}

/// A group whose first process is our child.
pub(crate) struct Child<'a> {
    pub group: Group<'a>,
    handle: duct::Handle,
}

impl Child<'_> {
    /// Waits for the process, and kills what it left behind.
    pub(crate) fn end(self) -> Option<ExitStatus> {
        let Self { group, handle } = self;
        drop(group); // before the wait, after which the id could be someone else's
        handle.wait().ok().map(|output| output.status)
    }

    /// Waits for the process, and spares what it left behind: a recipe's commands may start servers.
    pub(crate) fn let_go(mut self) -> Option<ExitStatus> {
        self.group.ends_with_us = false;
        self.end()
    }
}
