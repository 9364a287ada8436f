//! What the threads of another process wait for, from Linux's `/proc` and the layout of glibc's locks.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

use rustix::process::{Pid, Signal};

/// The kernel's number for a thread. The main thread's is that of its process.
pub(crate) type ThreadId = i32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    /// It runs, or waits for a time, a descriptor, a signal or another process.
    Passing,
    /// For the mutex at this address, which only `owner` can unlock.
    Lock { address: u64, owner: ThreadId },
    /// For this thread to end.
    Join(ThreadId),
    /// For any other thread to wake it, as on a condition or a semaphore, with no time limit.
    Wakeup,
}

/// A thread whose state is the same at two moments has waited all the time in between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ThreadState {
    pub wait: Wait,
    /// How often it has left a processor.
    pub switches: u64,
}

pub(crate) type Threads = BTreeMap<ThreadId, ThreadState>;

pub(crate) fn thread_ids(process: Pid) -> io::Result<Vec<ThreadId>> {
    let entries = fs::read_dir(format!("/proc/{}/task", process.as_raw_pid()))?;
    entries.map(|entry| entry?.file_name().to_string_lossy().parse().map_err(io::Error::other)).collect()
}

/// The program's threads, less the one that ThreadSanitizer adds. Fails if one ends meanwhile, or if the system
/// does not let us look.
pub(crate) fn threads_of(process: Pid) -> io::Result<Threads> {
    let folder = format!("/proc/{}", process.as_raw_pid());
    let (memory, ids) = (File::open(format!("{folder}/mem"))?, thread_ids(process)?);
    let mut threads = Threads::new();
    for &id in &ids {
        let call = fs::read_to_string(format!("{folder}/task/{id}/syscall"))?;
        let status = fs::read_to_string(format!("{folder}/task/{id}/status"))?;
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default().trim();
        let call = SystemCall::parse(&call).filter(|_| field("State:").starts_with('S'));
        if call.as_ref().is_some_and(|call| call.is_tsans_nap(&memory, field("SigBlk:"))) {
            continue;
        }
        let counts = ["voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:"].map(field);
        let switches = counts.iter().map(|count| count.parse::<u64>().map_err(io::Error::other));
        let wait = call.and_then(|call| call.wait(&memory, &ids)).unwrap_or(Wait::Passing);
        threads.insert(id, ThreadState { wait, switches: switches.sum::<io::Result<_>>()? });
    }
    Ok(threads)
}

/// Returns whether the thread was there to get it.
pub(crate) fn signal_thread(process: Pid, thread: ThreadId, signal: Signal) -> bool {
    // SAFETY: `tgkill` takes no pointers.
    unsafe { libc::syscall(libc::SYS_tgkill, process.as_raw_pid(), thread, signal.as_raw()) == 0 }
}

/// Whether a child of `process`, or another member of the group that it leads, is alive.
pub(crate) fn has_live_offspring(process: Pid) -> bool {
    let id = process.as_raw_pid().to_string();
    let is_offspring = |stat: &str| {
        let fields: Vec<_> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
        matches!(fields[..], [state, parent, group, ..] if state != "Z" && (parent == id || group == id))
    };
    let Ok(entries) = fs::read_dir("/proc") else { return true };
    let is_other = |name: &str| name != id && name.parse::<u32>().is_ok();
    let mut others = entries.flatten().filter(|entry| is_other(&entry.file_name().to_string_lossy()));
    others.any(|entry| fs::read_to_string(entry.path().join("stat")).is_ok_and(|stat| is_offspring(&stat)))
}

/// The call in which a thread sleeps.
struct SystemCall {
    number: i64,
    arguments: Vec<u64>,
}

impl SystemCall {
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace();
        let number = words.next()?.parse().ok()?;
        let arguments = words.map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
        Some(Self { number, arguments: arguments.collect::<Option<_>>()? })
    }

    /// TSan's background thread blocks every signal, and naps for 100 ms in a call that glibc no longer makes.
    fn is_tsans_nap(&self, memory: &File, blocked_signals: &str) -> bool {
        self.number == libc::SYS_nanosleep
            && u64::from_str_radix(blocked_signals, 16).is_ok_and(|mask| mask.count_ones() > 50)
            && self.arguments.first().and_then(|&length| words(memory, length))
                == Some([0, 0, 100_000_000, 0])
    }

    /// `None` for a wait that could end without another thread of the process.
    fn wait(&self, memory: &File, threads: &[ThreadId]) -> Option<Wait> {
        let (libc::SYS_futex, &[address, operation, expected, 0, ..]) = (self.number, &self.arguments[..])
        else {
            return None;
        };
        let (operation, expected) = (operation as i32, expected as i32);
        let command = operation & !(libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME);
        if command != libc::FUTEX_WAIT && command != libc::FUTEX_WAIT_BITSET {
            return None;
        }
        if operation & libc::FUTEX_PRIVATE_FLAG == 0 {
            // Another process may share this futex, unless it is the copy of its id that the kernel clears when a
            // thread ends. That lies in glibc's record of the thread, just before the head of its list of robust
            // mutexes, which points to itself while the list is empty.
            let head = address.checked_add(16)?;
            let is_record = words(memory, head) == Some([head as i32, (head >> 32) as i32]);
            return (is_record && threads.contains(&expected)).then_some(Wait::Join(expected));
        }
        // A plain mutex lets any thread unlock it. These two kinds do not, and all of D's are recursive.
        const CONTENDED: i32 = 2;
        const OWNED_KINDS: [i32; 2] = [libc::PTHREAD_MUTEX_RECURSIVE, libc::PTHREAD_MUTEX_ERRORCHECK];
        Some(match words(memory, address) {
            Some([CONTENDED, _depth @ (1..), owner @ (1..), _users @ (1..), kind])
                if (command, expected) == (libc::FUTEX_WAIT, CONTENDED)
                    && OWNED_KINDS.contains(&(kind & 0xff)) =>
            {
                Wait::Lock { address, owner }
            }
            _ => Wait::Wakeup,
        })
    }
}

fn words<const COUNT: usize>(memory: &File, address: u64) -> Option<[i32; COUNT]> {
    let mut bytes = [[0; 4]; COUNT];
    memory.read_exact_at(bytes.as_flattened_mut(), address).ok()?;
    Some(bytes.map(i32::from_ne_bytes))
}
