//! Our end of the private line to one test process: three named pipes, for orders, messages and output.
//!
//! Named pipes, because a process can open them again after a test has closed every descriptor.

use std::collections::VecDeque;
use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::base::error::{OnPath, Result};
use crate::base::process::Group;
use crate::stages::protocol::{Message, Order};

/// A pipe holds this much, so one read empties it.
const PIPE_CAPACITY: usize = 64 * 1024;

/// No message is this long; the longest is an environment variable.
const LINE_LIMIT: usize = 1 << 20;

pub(crate) enum Event {
    Message(Message),
    /// The process has ended, and all that it said and printed has been delivered.
    Gone,
    /// The deadline has passed.
    Late,
}

pub(crate) struct Channel {
    folder: PathBuf,
    commands: File,
    events: File,
    output: File,
    messages: VecDeque<Message>,
    partial_line: Vec<u8>,
    buffer: Box<[u8]>,
}

impl Channel {
    pub(crate) fn create(folder: PathBuf) -> Result<Self> {
        let pipe = |name: &str| {
            let path = folder.join(name);
            crate::base::platform::linux::make_pipe(&path).on("create", &path)?;
            // Holding both ends means that opening never waits, and that a writer may come and go.
            OpenOptions::new()
                .read(true)
                .write(true)
                .custom_flags(libc::O_NONBLOCK)
                .open(&path)
                .on("open", &path)
        };
        let (commands, events, output) = (pipe("commands")?, pipe("events")?, pipe("output")?);
        let buffer = vec![0; PIPE_CAPACITY].into();
        Ok(Self { folder, commands, events, output, messages: VecDeque::new(), partial_line: vec![], buffer })
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// A descriptor for a new process to print to.
    pub(crate) fn output_end(&self) -> Result<OwnedFd> {
        let path = self.folder.join("output");
        Ok(OpenOptions::new().write(true).open(&path).on("open", &path)?.into())
    }

    pub(crate) fn send(&mut self, order: Order) -> Result<()> {
        self.commands.write_all(&order.encode()).on("write to", &self.folder)
    }

    /// Waits for the next event from `process`, giving what it prints meanwhile to `printed`.
    pub(crate) fn next(
        &mut self,
        process: &Group,
        deadline: Option<Instant>,
        printed: &mut dyn FnMut(&[u8]),
    ) -> Result<Event> {
        loop {
            if let Some(message) = self.messages.pop_front() {
                return Ok(Event::Message(message));
            }
            let remaining = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let timeout = remaining.and_then(|remaining| Timespec::try_from(remaining).ok());
            let exited = process.exited();
            // Polled in this order, what a process wrote before each step is seen no later than that step.
            let mut sources = [
                PollFd::new(&exited, PollFlags::IN),
                PollFd::new(&self.events, PollFlags::IN),
                PollFd::new(&self.output, PollFlags::IN),
            ];
            match poll(&mut sources, timeout.as_ref()) {
                Err(rustix::io::Errno::INTR) => continue,
                result => result.on("wait on", &self.folder)?,
            };
            let [gone, said, wrote] = sources.map(|source| !source.revents().is_empty());
            if said {
                self.read_messages();
            }
            if (wrote || said)
                && let Ok(length) = self.output.read(&mut self.buffer)
            {
                printed(&self.buffer[..length]);
            }
            if self.messages.is_empty() && gone {
                return Ok(Event::Gone);
            }
            if self.messages.is_empty() && remaining.is_some_and(|remaining| remaining.is_zero()) {
                return Ok(Event::Late);
            }
        }
    }

    /// Forgets what a dead process left half said or unread, so that the channel can serve another.
    pub(crate) fn reset(&mut self) {
        for mut pipe in [&self.commands, &self.events, &self.output] {
            let _ = pipe.read(&mut self.buffer);
        }
        self.messages.clear();
        self.partial_line.clear();
    }

    fn read_messages(&mut self) {
        let Ok(length) = self.events.read(&mut self.buffer) else { return };
        for piece in self.buffer[..length].split_inclusive(|&byte| byte == b'\n') {
            if self.partial_line.len() < LINE_LIMIT {
                self.partial_line.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                self.messages.extend(self.partial_line.strip_suffix(b"\n").and_then(Message::parse));
                self.partial_line.clear();
            }
        }
    }
}
