//! What memcheck, helgrind and DRD have in common.

mod arguments;
pub(super) mod memcheck;
mod notes;
pub(super) mod races;
mod xml;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use rustix::process::{Resource, getrlimit};

use super::{Definition, Destination, Launch, Setup, heap, plain, words};
use crate::base::document::Document;
use crate::base::error::{Error, Result};
use crate::base::exit::Exit;
use crate::base::files::write_file;
use crate::base::host::Host;
use crate::base::process::Command;
use crate::model::finding::{Category, Finding};

static SUPPRESSIONS: Dir = include_dir!("$CARGO_MANIFEST_DIR/suppressions");

/// `--command-line-only` keeps VALGRIND_OPTS and .valgrindrc out. Without `--fair-sched`, a thread that
/// spins can starve the one that it waits for. The gdb server would leave pipes behind each killed worker.
const ALWAYS: [&str; 4] = ["--command-line-only=yes", "--quiet", "--fair-sched=yes", "--vgdb=no"];

const BASE: Definition = Definition {
    timeout_scale: 10,
    exit_on_finding: Exit::ValgrindFinding,
    remedy: "install a newer Valgrind, with the C library's debug symbols (on Debian: libc6-dbg)",
    programs: || Ok(vec![find()?]),
    emulate: Some(emulate),
    findings,
    breakdown: |report, output, _| xml::fatal(report).or_else(|| xml::fatal(output)),
    workaround: |breakdown| {
        xml::is_limit(breakdown)
            .then_some("check that test with `dub-sanitize`, and leave it out here with --skip")
    },
    ..plain::DEFINITION
};

fn find() -> Result<PathBuf> {
    which::which("valgrind").map_err(|_| {
        Error::unavailable("cannot find valgrind on PATH")
            .with_help("install Valgrind (on Debian: apt install valgrind)")
    })
}

/// The first two numbers of Valgrind's version.
fn version(host: &Host) -> Result<(u32, u32)> {
    let said = host.supervisor.capture(&Command::new(find()?).args([ALWAYS[0], "--version"]))?.text();
    let mut numbers = said.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    numbers
        .next()
        .zip(numbers.next())
        .ok_or_else(|| Error::unavailable("valgrind does not say its version").with_detail(&said))
}

fn emulate(program: Command) -> Result<Command> {
    Ok(program.under(find()?, ALWAYS.into_iter().chain(["--tool=none"]).map(String::from).chain(room())))
}

/// The options that give a program as much room as it has natively, where Valgrind's defaults give less.
fn room() -> [String; 2] {
    // Each costs memory and start-up time whether or not it is used.
    const THREADS: u32 = 2048;
    [format!("--max-threads={THREADS}"), format!("--main-stacksize={}", 2 * stack_limit())]
}

/// How large the main thread's stack, and by default each other's, may be outside Valgrind.
fn stack_limit() -> u64 {
    const MOST: u64 = 512 << 20;
    getrlimit(Resource::Stack).current.unwrap_or(MOST).min(MOST)
}

/// A signal by itself is how the test ended, not something that Valgrind found.
fn findings(report: &str) -> Vec<Finding> {
    let mut findings = xml::parse(report);
    findings.retain(|finding| finding.category != Category::Crash);
    notes::attach(report, &mut findings);
    findings.into_iter().map(heap::reword).collect()
}

/// Starts `program` under Valgrind with a tool's `options` and these files of `suppressions/`.
fn launch(
    setup: &Setup,
    program: Command,
    destination: Destination,
    options: Vec<String>,
    suppressions: &[&str],
) -> Result<Launch> {
    let Destination::Folder(folder) = destination else {
        return Ok(Launch {
            command: program,
            notes: vec!["the debugger runs the test without Valgrind".into()],
        });
    };
    let mut arguments = words(&ALWAYS);
    arguments.extend([
        format!("--tool={}", setup.checker),
        "--num-callers=40".into(),
        "--error-limit=no".into(),
    ]);
    arguments.extend(room());
    arguments.extend(options);
    for name in suppressions {
        let ours =
            SUPPRESSIONS.get_file(name).ok_or_else(|| Error::internal(format!("no suppressions/{name}")))?;
        write_file(&folder.join(name), ours.contents())?;
    }
    setup.checking.native_suppressions.iter().try_for_each(|file| check_format(file))?;
    let users = setup.checking.native_suppressions.iter().cloned();
    let files = suppressions.iter().map(|name| folder.join(name)).chain(users);
    arguments.extend(files.map(|file| format!("--suppressions={}", file.display())));
    let mut notes = arguments::vet(&setup.checking.valgrind_args)?;
    arguments.extend(setup.checking.valgrind_args.iter().cloned());
    let folder = folder.to_string_lossy().replace('%', "%%");
    arguments.extend(words(&["--demangle=no", "--child-silent-after-fork=no", "--xml=yes"]));
    // No --log-file: given one, a forked worker goes on writing XML into its parent's file.
    arguments.push(format!("--xml-file={folder}/report.%p"));
    notes.extend(ignored_settings(&program));
    // With this, a copy of the binary that a test starts puts itself under Valgrind. `--trace-children` would
    // also slow down, and report on, every other program.
    let valgrind = find()?;
    let program =
        program.env("DUB_SANITIZE_VALGRIND", format!("{}\n{}", valgrind.display(), arguments.join("\n")));
    Ok(Launch { command: program.under(valgrind, arguments), notes })
}

/// Given a sanitizer's file, Valgrind would die as if it were broken.
fn check_format(file: &Path) -> Result<()> {
    let document = Document::read(file)?;
    let first = document.text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    if first.is_none_or(|line| line == "{") {
        return Ok(());
    }
    Err(Error::usage(format!("{} is not a Valgrind suppression file", file.display()))
        .with_help("an entry is a block that starts with `{` on a line of its own"))
}

fn ignored_settings(program: &Command) -> Vec<String> {
    let variable = |name| program.env.get(OsStr::new(name)).filter(|value| !value.is_empty());
    let folders = [variable("HOME").map(Path::new), program.folder.as_deref()];
    let files =
        folders.into_iter().flatten().map(|folder| folder.join(".valgrindrc")).filter(|file| file.exists());
    let sources = variable("VALGRIND_OPTS").map(|_| "VALGRIND_OPTS".to_owned()).into_iter();
    sources
        .chain(files.map(|file| file.display().to_string()))
        .map(|source| format!("{source} is ignored, as it could hide a finding; use --valgrind-arg"))
        .collect()
}
