//! What we and the D runtime say to each other: lines of tab-separated fields, with `\t`, `\n` and `\\`
//! escaped. `dub-templates/runtime/dubsan/runner/` is the other side.

mod channel;

pub(crate) use channel::{Channel, Event};

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use crate::base::platform::threads::ThreadId;

/// Names the channel through which a binary that dub starts says how it was started.
pub(crate) const LAUNCH_VARIABLE: &str = crate::base::artifact_backup::OUR_MARK;

/// A function in the test process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// The program is 0; shared libraries follow in load order.
    pub object: usize,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Order<'a> {
    /// To the process that dub started: the tests are over, leave with this status.
    Exit(u8),
    /// To the server: fork a worker that talks through this channel.
    Fork(&'a Path),
    /// To the server: collect this worker's wait status.
    Reap(Pid),
    /// To the server: be the worker yourself.
    Work,
    Run(Entry),
    /// Like `Run`, with other choices for `--stress`. The first schedule is 0.
    Schedule(Entry, u32),
    /// Look for leaks once more, with no shortcuts.
    Audit,
    /// Wait for the threads that tests have left, finalize their garbage, and audit. No test may follow.
    WindDown,
    /// Run the module destructors and exit.
    Finish,
    /// Hand over to the package's own runner or `main`.
    RunOwnWay,
}

impl Order<'_> {
    pub(crate) fn encode(self) -> Vec<u8> {
        let line = match self {
            Self::Fork(channel) => return [b"fork\t", channel.as_os_str().as_bytes(), b"\n"].concat(),
            Self::Exit(status) => format!("exit\t{status}\n"),
            Self::Reap(pid) => format!("reap\t{}\n", pid.as_raw_pid()),
            Self::Run(entry) => return Self::Schedule(entry, 0).encode(),
            Self::Schedule(Entry { object, offset }, number) => {
                format!("run\t{object}\t{offset}\t{number}\n")
            }
            Self::Work => "work\n".into(),
            Self::Audit => "audit\n".into(),
            Self::WindDown => "wind-down\n".into(),
            Self::Finish => "finish\n".into(),
            Self::RunOwnWay => "own\n".into(),
        };
        line.into_bytes()
    }
}

/// A module that has unittests.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Module {
    pub name: String,
    /// Its `ModuleInfo.unitTest`.
    pub entry: Entry,
    /// The shared library that holds it; empty for the program.
    pub library: PathBuf,
}

/// The function in which unit-threaded wraps a test, with the attributes that it has found on that test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Wrapper {
    pub offset: u64,
    pub hidden: bool,
    pub should_fail: bool,
    pub serial: bool,
    /// 0 unless the test is `@Flaky`.
    pub tries: u32,
    /// The full name of the type in `@ShouldFailWith`, or empty.
    pub expected_exception: String,
}

/// What has a stack of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Strand {
    Thread(ThreadId),
    Fiber(u32),
}

/// Something that a test has opened or started, and left behind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Resource {
    /// With the kernel's name for its file.
    Descriptor(String),
    Thread,
    Child(Pid),
}

/// One link of a chain of throwables.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Thrown {
    pub type_name: String,
    pub file: String,
    pub line: u64,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Message {
    /// One `NAME=value` of the environment that dub gave the program.
    Variable(OsString),
    Launched {
        pid: Pid,
        program: PathBuf,
        folder: PathBuf,
    },
    /// Our runtime is there; druntime has yet to start.
    Started,
    Module(Module),
    /// `main` has called unit-threaded with this many arguments, its own name included. Its tests follow.
    UnitThreaded {
        arguments: usize,
    },
    Wrapper(Wrapper),
    /// The test has computed with `real`.
    UsedReal,
    /// A second thread ran during the test. Only the race checkers say so.
    UsedThreads,
    /// Something that the checker cannot see in this process.
    Unchecked(String),
    /// Module constructors are done. `reports` counts what the tool has reported so far.
    Ready {
        forkable: bool,
        own_runner: bool,
        reports: u64,
    },
    Forked(Pid),
    /// The `errno` of a failed fork.
    Unforked(i32),
    /// The server has become a worker. Until it says so, a further order could be read with that one, and lost.
    Working,
    Reaped(i32),
    Threw(Thrown),
    Signal(i32),
    Exit {
        status: u8,
        reports: u64,
    },
    /// A frame of the stack that goes with `Threw`, `Signal` or `Exit`.
    Frame {
        library: PathBuf,
        offset: u64,
    },
    /// The next frame of a thread or fiber, in answer to SIGSYS.
    FrameOf {
        strand: Strand,
        library: PathBuf,
        offset: u64,
    },
    /// In the same answer: a timer is to send the process a signal.
    Timer,
    /// This thread's answer is complete.
    Located(ThreadId),
    Left(Resource),
    /// A frame of the stack that made the last `Left`. One that has none was made where the one before it was.
    LeftAt {
        library: PathBuf,
        offset: u64,
    },
    /// The test forked this process.
    Child(Pid),
    Ended {
        reports: u64,
    },
}

impl Message {
    /// `None` for a line that our runtime did not write.
    pub(crate) fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = Fields(line.split(|&byte| byte == b'\t').map(unescape));
        let f = &mut fields;
        let message = match f.text()?.as_str() {
            "variable" => Self::Variable(f.path()?.into()),
            "launched" => Self::Launched { pid: f.pid()?, program: f.path()?, folder: f.path()? },
            "started" => Self::Started,
            "working" => Self::Working,
            "module" => {
                let (name, object, library, offset) = (f.text()?, f.number()?, f.path()?, f.number()?);
                Self::Module(Module { name, entry: Entry { object, offset }, library })
            }
            "unit-threaded" => Self::UnitThreaded { arguments: f.number()? },
            "wrapper" => Self::Wrapper(Wrapper {
                offset: f.number()?,
                hidden: f.flag()?,
                should_fail: f.flag()?,
                serial: f.flag()?,
                tries: f.number()?,
                expected_exception: f.text()?,
            }),
            "used-real" => Self::UsedReal,
            "unchecked" => Self::Unchecked(f.text()?),
            "ready" => Self::Ready { forkable: f.flag()?, own_runner: f.flag()?, reports: f.number()? },
            "forked" => Self::Forked(f.pid()?),
            "unforked" => Self::Unforked(f.number()?),
            "reaped" => Self::Reaped(f.number()?),
            "threw" => Self::Threw(Thrown {
                type_name: f.text()?,
                file: f.text()?,
                line: f.number()?,
                message: f.text()?,
            }),
            "signal" => Self::Signal(f.number()?),
            "exit" => Self::Exit { status: f.number()?, reports: f.number()? },
            "frame" => Self::Frame { library: f.path()?, offset: f.number()? },
            "frame-of" => {
                let strand = match f.text()?.as_str() {
                    "thread" => Strand::Thread(f.number()?),
                    "fiber" => Strand::Fiber(f.number()?),
                    _ => return None,
                };
                Self::FrameOf { strand, library: f.path()?, offset: f.number()? }
            }
            "timer" => Self::Timer,
            "used-threads" => Self::UsedThreads,
            "located" => Self::Located(f.number()?),
            "left" => Self::Left(match f.text()?.as_str() {
                "descriptor" => Resource::Descriptor(f.text()?),
                "thread" => Resource::Thread,
                "child" => Resource::Child(f.pid()?),
                _ => return None,
            }),
            "left-at" => Self::LeftAt { library: f.path()?, offset: f.number()? },
            "child" => Self::Child(f.pid()?),
            "ended" => Self::Ended { reports: f.number()? },
            _ => return None,
        };
        fields.0.next().is_none().then_some(message)
    }
}

struct Fields<I>(I);

impl<I: Iterator<Item = Vec<u8>>> Fields<I> {
    fn text(&mut self) -> Option<String> {
        Some(String::from_utf8_lossy(&self.0.next()?).into_owned())
    }

    fn path(&mut self) -> Option<PathBuf> {
        Some(OsString::from_vec(self.0.next()?).into())
    }

    fn number<T: FromStr>(&mut self) -> Option<T> {
        self.text()?.parse().ok()
    }

    fn flag(&mut self) -> Option<bool> {
        Some(self.number::<u8>()? != 0)
    }

    /// Never 1, which as a group to kill would mean every process.
    fn pid(&mut self) -> Option<Pid> {
        Pid::from_raw(self.number().filter(|&pid| pid > 1)?)
    }
}

fn unescape(field: &[u8]) -> Vec<u8> {
    let mut bytes = field.iter().copied();
    std::iter::from_fn(|| match bytes.next()? {
        b'\\' => bytes.next().map(|escaped| match escaped {
            b't' => b'\t',
            b'n' => b'\n',
            other => other,
        }),
        plain => Some(plain),
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_line_with_missing_or_extra_fields_is_not_a_message() {
        assert_eq!(Message::parse(b"ended\t2"), Some(Message::Ended { reports: 2 }));
        for line in ["ended", "ended\t2\t3", "ended\tmany", "forked\t-1", "forked\t1", "", "passed\t0"] {
            assert_eq!(Message::parse(line.as_bytes()), None, "{line}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whatever_a_test_throws_stays_one_field(message in "[a-z\t\n\\\\é]{0,40}") {
            let escaped = message.replace('\\', "\\\\").replace('\t', "\\t").replace('\n', "\\n");
            let thrown = Thrown { type_name: "E".into(), file: "f.d".into(), line: 3, message };
            prop_assert_eq!(Message::parse(format!("threw\tE\tf.d\t3\t{escaped}").as_bytes()), Some(Message::Threw(thrown)));
        }

        #[test]
        fn only_a_whole_marker_ends_a_test(line in "(ended|exit|ready|threw|[a-z]{0,5})(\t([0-9]{0,25}|[-\\\\a-z]{0,4})){0,5}") {
            let whole = line.strip_prefix("ended\t").is_some_and(|count| count.parse::<u64>().is_ok());
            prop_assert_eq!(matches!(Message::parse(line.as_bytes()), Some(Message::Ended { .. })), whole);
        }
    }
}
