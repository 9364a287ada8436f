//! What the sanitizers have in common: how they are linked, and how they are given their options.

pub(super) mod address;
mod allocators;
mod failure;
pub(super) mod leak;
mod library;
mod options;
mod report;
pub(super) mod thread;

pub(super) use report::frame::parse as parse_frame;

use std::ffi::OsStr;
use std::fmt::Write;

use super::{Definition, Destination, Instrumentation, Launch, Setup, heap, plain};
use crate::base::error::{Error, OnPath, Result};
use crate::base::exit::Exit;
use crate::base::files::write_file;
use crate::base::platform::glibc;
use crate::base::process::Command;
use crate::dlang::toolchain::{Compiler, Family};

/// How GCC names the constructor, of priority 99, through which instrumented code starts its sanitizer.
const GCC_CONSTRUCTOR: &str = "_sub_I_00099_";

const BASE: Definition = Definition {
    exit_on_finding: Exit::SanitizerFinding,
    remedy: "install the sanitizer runtimes that your C compiler links (on Debian: apt install gcc libasan8 \
             libtsan2), or use an official LDC download, which has its own; leak checks also fail under strace or gdb",
    refusal: |compiler| {
        let reason = "DMD has no sanitizers; use `dub-valgrind memcheck`, or --compiler ldc2";
        (compiler.family == Family::Dmd).then_some(reason)
    },
    is_blamed_by: |log| ["asan", "tsan"].iter().any(|library| log.contains(library)),
    findings: |text| report::parse(&failure::corrected(text)).into_iter().map(heap::reword).collect(),
    symbolized: |raw, resolve| report::symbolized(raw, resolve),
    // Once a sanitizer has started, it writes only to its report, and the output is the test's.
    breakdown: |text, output, had_started| {
        failure::breakdown(text).or(report::fatal(output).filter(|_| !had_started))
    },
    workaround: failure::workaround,
    ..plain::DEFINITION
};

/// Turns on `-fsanitize=kind`, and keeps the stacks that it records whole.
fn instrument(setup: &Setup, compiler: &Compiler, kind: &str) -> Result<Instrumentation> {
    let flags = vec![
        format!("-fsanitize={kind}"),
        compiler.choose("--frame-pointer=all", "-fno-omit-frame-pointer", "").into(),
    ];
    let libraries = library::stamps(setup.host, compiler, &flags)?;
    Ok(Instrumentation { flags, libraries, has_hooks: true, ..Default::default() })
}

/// The same for GCC's C and C++ compilers.
fn c_flags(kind: &str) -> Vec<String> {
    vec![format!("-fsanitize={kind}"), "-fno-omit-frame-pointer".into()]
}

/// One of the `*SAN_OPTIONS` variables, as a checker wants it.
struct Variable<'a> {
    name: &'static str,
    /// What the user may override.
    defaults: &'a str,
    /// What the user may not.
    required: &'a str,
}

/// Starts `program` with these variables, and with those of the user's options that cannot hide a finding.
fn launch(
    setup: &Setup,
    mut program: Command,
    destination: Destination,
    variables: &[Variable],
) -> Result<Launch> {
    let mut notes = vec![];
    let mut values = vec![];
    for &Variable { name: variable, defaults, required } in variables {
        let users = program.env.get(OsStr::new(variable)).map(|value| value.to_string_lossy());
        let (kept, dropped) = options::sift(&users.unwrap_or_default());
        if !dropped.is_empty() {
            notes.push(format!("ignored in {variable}, as it could hide a finding: {}", dropped.join(" ")));
        }
        let mut value = format!("{defaults} {} {required}", kept.join(" "));
        if let Some(file) = native_suppressions(setup, variable)? {
            let _ = write!(value, " suppressions={file}");
        }
        values.push((variable, value));
    }
    // Native suppressions match names, so they need the slow symbolizer in the process; ours do not.
    let common = common_options(destination, !setup.checking.native_suppressions.is_empty())?;
    program = options::VARIABLES.iter().fold(program, |program, variable| program.without_env(variable));
    for (variable, value) in values {
        program = program.env(variable, format!("{value} {common}"));
    }
    Ok(Launch { command: keeping_enlarged_stacks(program), notes })
}

/// An `Error` lives in the thread-local data of the thread that threw it, so `join` can rethrow it only because
/// glibc keeps the stacks of finished threads. The runtime makes stacks eight times as large, to leave room for
/// the sanitizer's larger frames, and adds a little, so glibc must keep nine times as much.
fn keeping_enlarged_stacks(program: Command) -> Command {
    let tunables = glibc::larger_stack_cache(9, program.env.get(OsStr::new(glibc::TUNABLES)));
    program.env(glibc::TUNABLES, tunables)
}

fn common_options(destination: Destination, symbolize: bool) -> Result<String> {
    let Destination::Folder(folder) = destination else {
        return Ok("abort_on_error=1 detect_leaks=0".into());
    };
    // TSan would name only the base name of each frame's object.
    let frames =
        if symbolize { "symbolize=1" } else { "symbolize=0 stack_trace_format='    #%n %p (%m+%o)'" };
    Ok(format!(
        "{frames} exitcode=66 print_summary=1 color=never log_path={}",
        quoted(&folder.join("report"))?
    ))
}

fn quoted(path: &std::path::Path) -> Result<String> {
    let quote = |text: &str| {
        ['"', '\''].into_iter().find(|&quote| !text.contains(quote)).map(|q| format!("{q}{text}{q}"))
    };
    path.to_str().and_then(quote).ok_or_else(|| {
        Error::unavailable(format!("a sanitizer option cannot hold the path {}", path.display()))
            .with_help("set TMPDIR to a folder with a plainer name")
    })
}

/// Each runtime takes one file and dies on the others' lines, so gives it a file of its own lines only.
fn native_suppressions(setup: &Setup, variable: &str) -> Result<Option<String>> {
    let mut own = String::new();
    for file in &setup.checking.native_suppressions {
        let text = std::fs::read_to_string(file).on("read", file).map_err(Error::into_usage)?;
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        for (line, number) in lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
            match options::variable_for_suppression(line) {
                Some(owner) if owner == variable => own.extend([line, "\n"]),
                Some(_) => {}
                None => {
                    return Err(Error::usage(format!(
                        "{}:{number}: not a sanitizer suppression: {line}",
                        file.display()
                    ))
                    .with_help(
                        "a line is a type and a pattern, such as `leak:openDatabase` or `race:counter`",
                    ));
                }
            }
        }
    }
    if own.is_empty() {
        return Ok(None);
    }
    let path = setup.host.new_folder("suppressions")?.join(variable);
    write_file(&path, own)?;
    quoted(&path).map(Some)
}
