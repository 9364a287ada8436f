//! Supplies workers for one binary under one checker.
//!
//! The binary starts once, as the server, and workers are forks of it. Where a fork would be no faithful
//! copy, each worker is started afresh instead.

use std::fs;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Mutex;
use std::time::Duration;

use rustix::process::Pid;

use super::observation::{Ending, Observation};
use super::report_files::Reports;
use super::server::Server;
use super::test_process::{Handle, Process, Startup, Watch};
use crate::base::error::{Error, OnPath, Result};
use crate::base::exit::Exit;
use crate::base::host::Host;
use crate::base::process::Command;
use crate::base::sync::lock;
use crate::checker::Definition;
use crate::model::finding::{Category, Finding, note_repeats};
use crate::stages::protocol::Channel;
use crate::stages::protocol::Order;

/// Where a process's input and output go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Streams {
    Captured,
    Terminal,
    /// The terminal, but with standard output sent to standard error, since ours carries a report.
    TerminalButStdout,
}

pub(super) struct Blueprint {
    pub command: Command,
    /// The test binary, which `command` may run under a tool.
    pub program: PathBuf,
    pub definition: &'static Definition,
    /// Where `command` sends its reports. The ports go there too.
    pub folder: PathBuf,
    pub streams: Streams,
    /// For module constructors, and for the server's answers.
    pub timeout: Option<Duration>,
    /// Whether to fork the next worker while the last one runs. A fork costs more than most tests.
    pub forks_ahead: bool,
}

pub(super) struct Pool<'a> {
    host: &'a Host,
    blueprint: Blueprint,
    reports: Reports,
    server: Mutex<Option<Server<'a>>>,
    spare_ports: Mutex<Vec<Channel>>,
    /// Findings that belong to no order.
    strays: Mutex<Vec<Finding>>,
}

impl<'a> Pool<'a> {
    pub(super) fn new(host: &'a Host, blueprint: Blueprint) -> Self {
        let reports = Reports::new(blueprint.folder.clone());
        Self {
            host,
            blueprint,
            reports,
            server: Mutex::default(),
            spare_ports: Mutex::default(),
            strays: Mutex::default(),
        }
    }

    /// Starts the server, and watches it up to its first order. A binary without our runtime runs to its end.
    pub(super) fn start(&self, watch: Watch) -> Result<(Startup, Observation)> {
        let mut server = Some(self.spawn()?);
        let (startup, seen) = self.observe(&mut server, watch)?;
        *lock(&self.server) = server.map(|process| self.serve(process));
        Ok((startup, seen))
    }

    /// Has the worker in `slot` carry out `order`. An empty slot gets a new worker, and one that dies is
    /// emptied.
    pub(super) fn perform(
        &self,
        slot: &mut Option<Process<'a>>,
        order: Order,
        watch: Watch,
    ) -> Result<Observation> {
        self.restore_folder()?;
        let worker = match slot {
            Some(worker) => worker,
            None => slot.insert(self.worker(matches!(order, Order::RunOwnWay))?),
        };
        worker.channel.send(order)?;
        Ok(self.observe(slot, watch)?.1)
    }

    /// Kills the worker in `slot`, and all that it started.
    pub(super) fn retire(&self, slot: &mut Option<Process<'a>>) -> Result<()> {
        let Some(worker) = slot.take() else { return Ok(()) };
        let pid = worker.handle.group().pid();
        self.end(worker)?;
        lock(&self.strays).extend((self.blueprint.definition.findings)(&self.reports.take(pid)?));
        self.reports.forget(pid);
        Ok(())
    }

    /// Ends the server, and returns the findings that no order has claimed.
    pub(super) fn close(&self) -> Result<Vec<Finding>> {
        let mut server = lock(&self.server).take().map(|server| server.process);
        self.retire(&mut server)?;
        let rest = self.restore_folder().and_then(|()| self.reports.take_rest())?;
        let mut strays = std::mem::take(&mut *lock(&self.strays));
        strays.extend(rest.iter().flat_map(|report| (self.blueprint.definition.findings)(report)));
        Ok(strays)
    }

    fn observe(&self, slot: &mut Option<Process<'a>>, watch: Watch) -> Result<(Startup, Observation)> {
        let process = slot.as_mut().expect("the caller has filled the slot");
        let (pid, definition, counted) =
            (process.handle.group().pid(), self.blueprint.definition, process.reports);
        let (mut seen, children) =
            process.watch(&self.blueprint.program, watch, self.blueprint.streams != Streams::Captured)?;
        let startup = process.startup.take();
        let counted = process.reports.saturating_sub(counted);
        let status =
            slot.take_if(|_| seen.ending != Ending::Returned).map(|dead| self.end(dead)).transpose()?;

        let report = self.reports.take(pid)?;
        seen.findings = (definition.findings)(&report);
        note_repeats(&mut seen.findings, counted);
        if counted > 0 && seen.findings.is_empty() {
            seen.findings.push(lost_report(report.clone()));
        }
        for child in children {
            let has_ended = rustix::process::test_kill_process(child).is_err();
            seen.findings.extend((definition.findings)(&self.reports.take(child)?));
            if has_ended {
                self.reports.forget(child);
            }
        }
        if let Some(status) = status {
            seen.settle(status);
            seen.breakdown = (definition.breakdown)(&report, &seen.output, startup.answered);
            self.reports.forget(pid);
            if self.host.supervisor.check_stopped().is_err() {
                seen.ending = Ending::Interrupted;
            }
        }
        Ok((startup, seen))
    }

    fn worker(&self, in_place: bool) -> Result<Process<'a>> {
        let mut slot = lock(&self.server);
        // A test may have killed the server, which is no reason to lose the tests after it.
        for _ in 0..2 {
            let mut server = match slot.take() {
                Some(server) => server,
                None => self.serve(self.restart()?),
            };
            if in_place || !server.process.startup.forkable {
                if server.put_to_work()? {
                    return Ok(server.process);
                }
            } else if let Some(worker) =
                server.order_worker(|| self.channel()).and_then(|()| server.take_worker())?
            {
                let server = slot.insert(server);
                if self.blueprint.forks_ahead {
                    server.order_worker(|| self.channel())?;
                }
                return Ok(worker);
            }
            self.retire(&mut Some(server.process))?;
        }
        Err(Error::unavailable(format!(
            "{} dies whenever it is asked for a worker",
            self.blueprint.program.display()
        )))
    }

    fn restart(&self) -> Result<Process<'a>> {
        let mut server = Some(self.spawn()?);
        let (_, mut seen) =
            self.observe(&mut server, Watch { limit: self.blueprint.timeout, ..Watch::default() })?;
        lock(&self.strays).append(&mut seen.findings);
        self.host.supervisor.check_stopped()?;
        server.ok_or_else(|| {
            let how = seen.ending_in_words().unwrap_or_default();
            Error::new(
                Exit::TestFailed,
                format!("a module constructor {how} when the test binary was started again"),
            )
            .with_detail(seen.output)
        })
    }

    fn spawn(&self) -> Result<Process<'a>> {
        let (supervisor, channel) = (&self.host.supervisor, self.channel()?);
        let command =
            supervisor.marked(self.blueprint.command.clone()).env("DUB_SANITIZE_PORT", channel.folder());
        let child = match self.blueprint.streams {
            Streams::Captured => supervisor.spawn(&command, channel.output_end()?)?,
            shared => supervisor.spawn_in_foreground(&command, shared == Streams::TerminalButStdout)?,
        };
        Ok(Process {
            handle: Handle::Started(child.into()),
            channel,
            reports: 0,
            startup: Startup::default(),
        })
    }

    /// Kills a process if it lives, and returns its wait status if there is anyone to tell it.
    fn end(&self, Process { handle, mut channel, .. }: Process) -> Result<Option<ExitStatus>> {
        let status = match handle {
            Handle::Started(child) => child.end(),
            Handle::Forked { group, .. } => {
                let pid = group.pid();
                group.kill();
                group.wait();
                drop(group);
                self.reap(pid)?
            }
        };
        channel.reset();
        lock(&self.spare_ports).push(channel);
        Ok(status)
    }

    fn reap(&self, worker: Pid) -> Result<Option<ExitStatus>> {
        let mut slot = lock(&self.server);
        let status = slot.as_mut().map(|server| server.reap(worker)).transpose()?.flatten();
        self.retire(&mut slot.take_if(|_| status.is_none()).map(|server| server.process))?;
        Ok(status)
    }

    fn serve(&self, process: Process<'a>) -> Server<'a> {
        Server::new(process, &self.host.supervisor, self.blueprint.timeout)
    }

    fn channel(&self) -> Result<Channel> {
        let spare = lock(&self.spare_ports).pop().filter(|channel| channel.folder().join("output").exists());
        let create = || {
            let folder = self.blueprint.folder.join(format!("channel-{:x}", fastrand::u64(..)));
            fs::create_dir(&folder).on("create", &folder).and_then(|()| Channel::create(folder))
        };
        spare.map_or_else(create, Ok)
    }

    /// A test that empties the temporary folder takes ours with it.
    fn restore_folder(&self) -> Result<()> {
        let folder = &self.blueprint.folder;
        self.host.restore_scratch().and_then(|()| fs::create_dir_all(folder)).on("create", folder)
    }
}

fn lost_report(raw: String) -> Finding {
    let message = "the checker counted a defect here, but its report is missing";
    let help = "a full disk, or a test that removes temporary files, loses reports; \
                Valgrind also does not repeat one that it made during the module constructors";
    Finding { raw, help: Some(help.into()), ..Finding::new(Category::Other, "lost-report", message) }
}
