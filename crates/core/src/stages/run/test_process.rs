//! One running copy of the test binary, and what we hear from it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::process::Pid;

use super::leftovers::Leftover;
use super::observation::{Ending, Observation};
use super::watchdog::Watchdog;
use crate::base::capture::Capture;
use crate::base::error::Result;
use crate::base::process::{Child, Group};
use crate::model::finding::{CodeAddress, Frame};
use crate::stages::protocol::{Channel, Event};
use crate::stages::protocol::{Message, Module, Strand, Wrapper};

pub(super) struct Process<'a> {
    pub handle: Handle<'a>,
    pub channel: Channel,
    /// How many reports the checker says that it has made here.
    pub reports: u64,
    pub startup: Startup,
}

pub(super) enum Handle<'a> {
    Started(Box<Child<'a>>),
    /// The server's child, not ours.
    Forked {
        group: Group<'a>,
        server: Pid,
    },
}

/// What a process says before its first order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Startup {
    /// Whether our runtime is in there at all.
    pub answered: bool,
    pub modules: Vec<Module>,
    pub unchecked: Vec<String>,
    pub forkable: bool,
    pub replaces_runner: bool,
    /// How many arguments `main` gave unit-threaded, if it has called it.
    pub unit_threaded_arguments: Option<usize>,
    pub wrappers: Vec<Wrapper>,
}

impl Startup {
    /// A copy that takes the long lists with it.
    pub(crate) fn take(&mut self) -> Self {
        let (modules, wrappers) = (std::mem::take(&mut self.modules), std::mem::take(&mut self.wrappers));
        Self { modules, wrappers, ..self.clone() }
    }
}

pub(super) type Stream<'a> = &'a dyn Fn(&[u8]);

#[derive(Clone, Copy, Default)]
pub(super) struct Watch<'a> {
    pub limit: Option<Duration>,
    /// Called once, if the answer takes this long.
    pub notice: Option<(Duration, &'a dyn Fn())>,
    /// Takes the output as it comes, in place of capturing it.
    pub stream: Option<Stream<'a>>,
}

impl<'a> Handle<'a> {
    pub(super) fn group(&self) -> &Group<'a> {
        match self {
            Self::Started(child) => &child.group,
            Self::Forked { group, .. } => group,
        }
    }

    fn server(&self) -> Option<Pid> {
        match self {
            Self::Started(_) => None,
            Self::Forked { server, .. } => Some(*server),
        }
    }
}

impl Process<'_> {
    /// Listens until the process answers or ends, or the watchdog gives up. Also returns the processes that it forked.
    pub(super) fn watch(
        &mut self,
        program: &Path,
        mut watch: Watch,
        has_terminal: bool,
    ) -> Result<(Observation, Vec<Pid>)> {
        let (started, group) = (Instant::now(), self.handle.group());
        let (mut seen, mut children, mut output) = (Observation::default(), vec![], Capture::new());
        let mut watchdog = Watchdog::new(group, watch.limit, has_terminal);
        let frame = |library: PathBuf, offset| {
            let object = if library.as_os_str().is_empty() { program.to_owned() } else { library };
            Frame { address: Some(CodeAddress { object, offset }), ..Frame::default() }
        };
        watch.notice.take_if(|(after, _)| watch.limit.is_some_and(|limit| limit <= *after));
        let mut listen = || -> Result<()> {
            while !watchdog.has_given_up() {
                let mut printed =
                    |bytes: &[u8]| watch.stream.map_or_else(|| output.push(bytes), |stream| stream(bytes));
                let message = match self.channel.next(group, Some(watchdog.next_look()), &mut printed)? {
                    Event::Message(message) => message,
                    Event::Late => {
                        if let Some((_, notice)) =
                            watch.notice.take_if(|(after, _)| *after <= started.elapsed())
                        {
                            notice();
                        }
                        watchdog.look(self.startup.answered);
                        continue;
                    }
                    Event::Gone => break,
                };
                match message {
                    Message::Started => self.startup.answered = true,
                    Message::Module(module) => self.startup.modules.push(module),
                    Message::UnitThreaded { arguments } => {
                        self.startup.unit_threaded_arguments = Some(arguments)
                    }
                    Message::Wrapper(wrapper) => self.startup.wrappers.push(wrapper),
                    Message::UsedReal => seen.used_real = true,
                    Message::Unchecked(what) => self.startup.unchecked.push(what),
                    Message::Threw(thrown) => seen.thrown.push(thrown),
                    Message::Signal(signal) => {
                        (seen.ending, seen.frames) = (Ending::Signalled(signal), vec![])
                    }
                    Message::Exit { status, reports } => {
                        (seen.ending, self.reports) = (Ending::Exited(status), reports)
                    }
                    Message::Frame { library, offset } => seen.frames.push(frame(library, offset)),
                    Message::FrameOf { strand, library, offset } => {
                        watchdog.hear_frame(strand, frame(library, offset))
                    }
                    Message::Timer => watchdog.hear_timer(),
                    Message::Located(thread) => watchdog.hear_located(thread),
                    Message::UsedThreads => seen.used_threads = true,
                    Message::Left(resource) => seen.leftovers.push(Leftover::new(resource, program)),
                    Message::LeftAt { library, offset } => {
                        if let Some(leftover) = seen.leftovers.last_mut() {
                            leftover.frames.push(frame(library, offset));
                        }
                    }
                    Message::Child(pid) => children.push(pid),
                    Message::Ready { forkable, own_runner, reports } => {
                        (self.startup.forkable, self.startup.replaces_runner) = (forkable, own_runner);
                        (seen.ending, self.reports) = (Ending::Returned, reports);
                        break;
                    }
                    Message::Ended { reports } => {
                        (seen.ending, self.reports) = (Ending::Returned, reports);
                        break;
                    }
                    _ => {}
                }
            }
            Ok(())
        };
        group.reprieved(self.handle.server(), &mut listen)?;
        if let Some((ending, whereabouts)) = watchdog.conclusion() {
            let main = whereabouts.stacks.get(&Strand::Thread(whereabouts.main));
            (seen.ending, seen.frames) = (ending, main.cloned().unwrap_or_default());
            seen.whereabouts = whereabouts;
        }
        (seen.output, seen.duration) = (output.text(), started.elapsed());
        Ok((seen, children))
    }
}
