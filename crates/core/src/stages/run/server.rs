//! The initialised process, which forks workers and collects their wait statuses.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::process::Pid;

use super::test_process::{Handle, Process, Startup};
use crate::base::error::{Error, Result};
use crate::base::process::Supervisor;
use crate::stages::protocol::{Channel, Event};
use crate::stages::protocol::{Message, Order};

/// Each method answers `None` or `false` if the server has died, or a test has stopped it.
pub(super) struct Server<'a> {
    pub process: Process<'a>,
    supervisor: &'a Supervisor,
    timeout: Option<Duration>,
    next: Next<'a>,
}

/// The worker that is to be handed out next.
enum Next<'a> {
    None,
    /// It is being forked, and will talk through this channel.
    Ordered(Channel),
    Ready(Process<'a>),
}

impl<'a> Server<'a> {
    pub(super) fn new(process: Process<'a>, supervisor: &'a Supervisor, timeout: Option<Duration>) -> Self {
        Self { process, supervisor, timeout, next: Next::None }
    }

    /// Has the next worker forked, unless it has been, and does not wait for it.
    pub(super) fn order_worker(&mut self, channel: impl FnOnce() -> Result<Channel>) -> Result<()> {
        if matches!(self.next, Next::None) {
            let channel = channel()?;
            self.process.channel.send(Order::Fork(channel.folder()))?;
            self.next = Next::Ordered(channel);
        }
        Ok(())
    }

    /// The worker that was ordered.
    pub(super) fn take_worker(&mut self) -> Result<Option<Process<'a>>> {
        let channel = match std::mem::replace(&mut self.next, Next::None) {
            Next::Ordered(channel) => channel,
            Next::Ready(worker) => return Ok(Some(worker)),
            Next::None => return Ok(None),
        };
        match self.answer()? {
            Some(Message::Forked(pid)) => {
                let server = self.process.handle.group().pid();
                let handle = Handle::Forked { group: self.supervisor.adopt(pid)?, server };
                let startup = Startup { answered: true, ..Startup::default() };
                Ok(Some(Process { handle, channel, reports: self.process.reports, startup }))
            }
            Some(Message::Unforked(cause)) => Err(Error::unavailable(format!(
                "cannot fork a worker: {}",
                io::Error::from_raw_os_error(cause)
            ))),
            _ => Ok(None),
        }
    }

    /// Turns the server itself into a worker.
    pub(super) fn put_to_work(&mut self) -> Result<bool> {
        Ok(self.ask(Order::Work)? == Some(Message::Working))
    }

    pub(super) fn reap(&mut self, worker: Pid) -> Result<Option<ExitStatus>> {
        let Some(Message::Reaped(status)) = self.ask(Order::Reap(worker))? else { return Ok(None) };
        Ok(Some(ExitStatus::from_raw(status)))
    }

    fn ask(&mut self, order: Order) -> Result<Option<Message>> {
        // The server takes one order at a time.
        self.next = self.take_worker()?.map_or(Next::None, Next::Ready);
        self.process.channel.send(order)?;
        self.answer()
    }

    fn answer(&mut self) -> Result<Option<Message>> {
        let deadline = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        match self.process.channel.next(self.process.handle.group(), deadline, &mut |_| {})? {
            Event::Message(message) => Ok(Some(message)),
            Event::Gone | Event::Late => Ok(None),
        }
    }
}
