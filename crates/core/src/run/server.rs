//! The initialised process, which forks workers and collects their wait statuses.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::process::Pid;

use super::process::{Handle, Process, Startup};
use crate::error::{Error, Result};
use crate::process::protocol::{Message, Order};
use crate::process::{Event, Port, Supervisor};

/// Each method answers `None` or `false` if the server has died, or a test has stopped it.
pub struct Server<'a> {
    pub process: Process<'a>,
    supervisor: &'a Supervisor,
    patience: Option<Duration>,
    next: Next<'a>,
}

/// The worker that is to be handed out next.
enum Next<'a> {
    None,
    /// It is being forked, and will talk through this port.
    Ordered(Port),
    Ready(Process<'a>),
}

impl<'a> Server<'a> {
    pub fn new(process: Process<'a>, supervisor: &'a Supervisor, patience: Option<Duration>) -> Self {
        Self { process, supervisor, patience, next: Next::None }
    }

    /// Has the next worker forked, unless it has been, and does not wait for it.
    pub fn order_worker(&mut self, port: impl FnOnce() -> Result<Port>) -> Result<()> {
        if matches!(self.next, Next::None) {
            let port = port()?;
            self.process.port.send(Order::Fork(port.folder()))?;
            self.next = Next::Ordered(port);
        }
        Ok(())
    }

    /// The worker that was ordered.
    pub fn take_worker(&mut self) -> Result<Option<Process<'a>>> {
        let port = match std::mem::replace(&mut self.next, Next::None) {
            Next::Ordered(port) => port,
            Next::Ready(worker) => return Ok(Some(worker)),
            Next::None => return Ok(None),
        };
        match self.answer()? {
            Some(Message::Forked(pid)) => {
                let handle = Handle::Forked(self.supervisor.adopt(pid)?);
                let startup = Startup { answered: true, ..Startup::default() };
                Ok(Some(Process { handle, port, reports: self.process.reports, startup }))
            }
            Some(Message::Unforked(cause)) => Err(Error::unavailable(format!(
                "cannot fork a worker: {}",
                io::Error::from_raw_os_error(cause)
            ))),
            _ => Ok(None),
        }
    }

    /// Turns the server itself into a worker.
    pub fn put_to_work(&mut self) -> Result<bool> {
        Ok(self.ask(Order::Work)? == Some(Message::Working))
    }

    pub fn reap(&mut self, worker: Pid) -> Result<Option<ExitStatus>> {
        let Some(Message::Reaped(status)) = self.ask(Order::Reap(worker))? else { return Ok(None) };
        Ok(Some(ExitStatus::from_raw(status)))
    }

    fn ask(&mut self, order: Order) -> Result<Option<Message>> {
        // The server takes one order at a time.
        self.next = self.take_worker()?.map_or(Next::None, Next::Ready);
        self.process.port.send(order)?;
        self.answer()
    }

    fn answer(&mut self) -> Result<Option<Message>> {
        let deadline = self.patience.and_then(|patience| Instant::now().checked_add(patience));
        match self.process.port.next(self.process.handle.group(), deadline, &mut |_| {})? {
            Event::Message(message) => Ok(Some(message)),
            Event::Gone | Event::Late => Ok(None),
        }
    }
}
