//! What AddressSanitizer, LeakSanitizer and ThreadSanitizer have in common.

use std::fmt::Write;

use super::sanitizer_options::{self, VARIABLES};
use super::{Checker, Destination, Launch, Setup};
use crate::error::{Error, OnPath, Result};
use crate::host::write_file;
use crate::process::Command;
use crate::toolchain::{Compiler, Family};

pub fn refusal(checker: Checker, family: Family, os: &str) -> Option<String> {
    let valgrind_tool = if checker == Checker::Thread { "helgrind" } else { "memcheck" };
    let alternative =
        if os == "macos" { String::new() } else { format!("`dub-valgrind {valgrind_tool}`, or ") };
    (family == Family::Dmd).then(|| format!("DMD has no sanitizers; use {alternative}--compiler ldc2"))
}

/// The flags that turn on `-fsanitize=kind` and keep the stacks that it records whole.
pub fn flags(compiler: &Compiler, kind: &str) -> Vec<String> {
    vec![
        format!("-fsanitize={kind}"),
        compiler.choose("--frame-pointer=all", "-fno-omit-frame-pointer", "").into(),
    ]
}

/// One of the `*SAN_OPTIONS` variables, as a checker wants it.
pub struct Options<'a> {
    pub variable: &'static str,
    /// What the user may override.
    pub defaults: &'a str,
    /// What the user may not.
    pub required: &'a str,
}

/// Starts `program` with these options, and with those of the user's that cannot hide a finding.
pub fn launch(
    setup: &Setup,
    mut program: Command,
    destination: Destination,
    options: &[Options],
) -> Result<Launch> {
    let mut notes = vec![];
    let mut values = vec![];
    for Options { variable, defaults, required } in options {
        let users = program.env.get(std::ffi::OsStr::new(variable)).map(|value| value.to_string_lossy());
        let (kept, dropped) = sanitizer_options::sift(&users.unwrap_or_default());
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
    let common =
        common_options(destination, !setup.checking.native_suppressions.is_empty(), std::env::consts::OS)?;
    program = VARIABLES.iter().fold(program, |program, variable| program.without_env(variable));
    for (variable, value) in values {
        program = program.env(variable, format!("{value} {common}"));
    }
    for (name, value) in system_environment(std::env::consts::OS) {
        program = program.env(name, value);
    }
    Ok(Launch { command: program, notes })
}

fn common_options(destination: Destination, symbolize: bool, os: &str) -> Result<String> {
    let Destination::Folder(folder) = destination else {
        return Ok("abort_on_error=1 detect_leaks=0".into());
    };
    // TSan would name only the base name of each frame's object.
    let frames =
        if symbolize { "symbolize=1" } else { "symbolize=0 stack_trace_format='    #%n %p (%m+%o)'" };
    // On macOS the default is to abort, which would make every finding a crash.
    let ending = if os == "macos" { "abort_on_error=0 exitcode=66" } else { "exitcode=66" };
    Ok(format!("{frames} {ending} print_summary=1 color=never log_path={}", quoted(&folder.join("report"))?))
}

/// macOS's small-block allocator claims address space that ASan's shadow needs.
fn system_environment(os: &str) -> &'static [(&'static str, &'static str)] {
    if os == "macos" { &[("MallocNanoZone", "0")] } else { &[] }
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
        let text =
            std::fs::read_to_string(file).on("read", file).map_err(|error| Error::usage(error.message))?;
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        for (line, number) in lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
            match sanitizer_options::variable_for_suppression(line) {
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

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn macos_needs_its_abort_and_its_nano_allocator_off() {
        let options = |os| common_options(Destination::Folder(Path::new("/a b")), false, os).unwrap();
        assert!(options("macos").contains("abort_on_error=0"));
        assert!(options("linux").ends_with(r#"log_path="/a b/report""#));
        assert_eq!(system_environment("macos"), [("MallocNanoZone", "0")]);
        assert!(system_environment("linux").is_empty());
    }

    #[test]
    fn dmd_is_pointed_to_what_it_can_run() {
        assert!(refusal(Checker::Thread, Family::Dmd, "linux").unwrap().contains("dub-valgrind helgrind"));
        assert!(!refusal(Checker::Address, Family::Dmd, "macos").unwrap().contains("valgrind"));
        assert_eq!(refusal(Checker::Address, Family::Gdc, "linux"), None);
    }
}
