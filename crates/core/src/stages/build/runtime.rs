//! Compiles the D runtime that we link into the test binary, once per toolchain and checker.

use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, File, include_dir};
use walkdir::WalkDir;

use crate::base::cache::{Key, Stamp};
use crate::base::error::{Error, Result};
use crate::base::files::write_file;
use crate::base::host::Host;
use crate::base::platform::elf;
use crate::base::process::Command;
use crate::base::sync::side_by_side;
use crate::checker::{Collector, Instrumentation, Setup, Subject, Unit};
use crate::dlang::toolchain::{Compiler, Family};

static SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/dub-templates/runtime");

/// The module that imports everything that is to be linked, for the version flags given.
const ROOT: &str = "dubsan/all.d";

/// Everything that a checker adds to a build, ready to use.
pub(crate) struct Runtime {
    pub compiler: Compiler,
    pub instrumentation: Instrumentation,
    pub objects: Vec<PathBuf>,
    /// What links the checked Phobos, once `with_checked_phobos` has built it.
    pub phobos_flags: Vec<String>,
    /// Changes whenever the objects or flags do.
    pub key: Key,
}

impl Runtime {
    pub(crate) fn prepare(setup: &Setup, compiler: &Compiler, coverage: bool) -> Result<Self> {
        compiler.check_target(setup.host)?;
        let instrumentation = setup.instrument(compiler)?;
        let error = match Self::compile(setup, compiler, coverage, instrumentation.clone()) {
            Err(error) if instrumentation.has_hooks && blames_the_source(&error) => error,
            result => return result,
        };
        // The hooks rest on private parts of druntime, which this compiler's has changed.
        let message = format!("our hooks do not fit the druntime of {compiler}");
        if setup.checking.collector != Collector::Stock {
            let help = "use an older compiler or a newer dub-sanitize; or add --gc stock to run without the hooks, \
                        which checks less and may report falsely";
            return Err(Error { message, ..error }.with_help(help));
        }
        let cause = error.detail.iter().flat_map(|text| text.lines()).next().unwrap_or(&error.message);
        tracing::warn!("building without hooks, as {message}: {cause}");
        let mut bare = Instrumentation {
            has_hooks: false,
            units: vec![],
            phobos: None,
            link_flags: vec![],
            ..instrumentation
        };
        bare.unchecked.push(format!(
            "GC memory, fibers, leaks per test and threads that collect, where reports may also be false: \
             {message} ({cause})"
        ));
        Self::compile(setup, compiler, coverage, bare)
    }

    fn compile(
        setup: &Setup,
        compiler: &Compiler,
        coverage: bool,
        mut instrumentation: Instrumentation,
    ) -> Result<Self> {
        let mut flags = vec![compiler.version_flag(&format!("DubSan_{}", setup.checker))];
        flags.extend(coverage.then(|| compiler.version_flag("DubSanCoverage")));
        if !instrumentation.has_hooks {
            flags.push(compiler.version_flag("DubSanWithoutHooks"));
        }
        if setup.subject == Subject::BetterC {
            flags.push(compiler.choose("-betterC", "-fno-druntime", "-betterC").into());
            // Nothing refers to most of the tests.
            let keep_tests =
                compiler.choose("-disable-linker-strip-dead", "-Wl,--no-gc-sections", "-L--no-gc-sections");
            instrumentation.link_flags.push(keep_tests.into());
        }
        let sources = vec![PathBuf::from(ROOT)];
        // Ours goes last on the link line, which makes its module constructor the last to run.
        let units: Vec<_> = instrumentation.units.iter().cloned().chain([Unit { sources, flags }]).collect();
        let objects = side_by_side(&units, |unit| object(setup.host, compiler, unit));
        let objects = objects.into_iter().collect::<Result<Vec<_>>>()?;
        let (keys, mut objects): (Vec<_>, Vec<_>) = objects.into_iter().unzip();
        for object in &objects {
            instrumentation
                .link_flags
                .extend(elf::hook_flags(object)?.iter().map(|flag| compiler.linker_flag(flag)));
        }
        for ((unit, object), key) in units.iter().zip(&mut objects).zip(&keys) {
            if unit.replaces_library_code() {
                *object = archive(setup.host, object, *key)?;
            }
        }
        Ok(Self {
            key: Key::of((keys, &instrumentation)),
            compiler: compiler.clone(),
            instrumentation,
            objects,
            phobos_flags: vec![],
        })
    }
}

/// Whether the compiler found fault with the source. A full disk is no reason to check less.
pub(super) fn blames_the_source(error: &Error) -> bool {
    let is_located = |line: &str| {
        let mut places = [".d(", ".di(", ".d:", ".di:"].into_iter().filter_map(|mark| line.split_once(mark));
        places.any(|(_, rest)| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    error.detail.as_ref().is_some_and(|output| output.lines().any(is_located))
}

fn object(host: &Host, compiler: &Compiler, unit: &Unit) -> Result<(Key, PathBuf)> {
    let all = files_in(&SOURCES);
    let contents: Vec<_> = all.iter().map(|file| (file.path(), file.contents())).collect();
    let foreign: Vec<&PathBuf> = unit.sources.iter().filter(|path| path.is_absolute()).collect();
    let flags = usual_flags(compiler.family);
    let foreign_versions: Vec<_> = foreign.iter().map(Stamp::of).collect();
    let key = Key::of((
        compiler.identity,
        library_version(host, compiler)?,
        unit,
        flags,
        &contents,
        foreign_versions,
    ));
    let folder = host.new_folder("runtime")?;
    let path = folder.join("runtime.o");
    let make = || {
        contents.iter().try_for_each(|(name, text)| write_file(&folder.join(name), text))?;
        let compile = |arguments: Vec<String>| {
            let command = compiler.command().in_folder(&folder).args(flags).args(&unit.flags).args(arguments);
            run_tool(host, &command, || format!("{compiler} cannot compile the dub-sanitize runtime"))
                .map_err(|error| error.with_help("use LDC 1.30, GDC 12, DMD 2.100 or later"))
        };
        let mut arguments: Vec<String> = unit.sources.iter().map(|path| path.display().to_string()).collect();
        if !unit.replaces_library_code() {
            // A first pass, which writes nothing, has the compiler name the modules that the root imports.
            let only_list = [compiler.choose("-o-", "-fsyntax-only", "-o-"), "-v", ROOT].map(String::from);
            let log = compile(only_list.to_vec()).map_err(without_progress_lines)?;
            let imported = imported_files(&log);
            let ours = all.iter().map(|file| file.path()).filter(|path| imported.contains(path));
            arguments.extend(ours.map(|path| path.display().to_string()));
        }
        arguments.push(compiler.output_flag(&path));
        compile(arguments).map(drop)
    };
    host.cache.provide(key, &path, make).map(|()| (key, path))
}

/// The files that the `import` lines of a compiler's `-v` output name.
fn imported_files(log: &str) -> Vec<&Path> {
    let imports = log.lines().filter(|line| line.starts_with("import "));
    let files = imports.filter_map(|line| line.split_once('(')?.1.strip_suffix(')'));
    files.map(|file| Path::new(file.trim_start_matches("./"))).collect()
}

/// Keeps the compiler's errors, if it printed any, and drops the hundreds of lines that `-v` puts around them.
fn without_progress_lines(error: Error) -> Error {
    let lines = error.detail.iter().flat_map(|output| output.lines());
    let errors: Vec<_> = lines.filter(|line| line.to_lowercase().contains("error:")).collect();
    if errors.is_empty() {
        return error;
    }
    let detail = errors.join("\n");
    error.with_detail(detail)
}

/// Changes with the source of druntime and Phobos. Our runtime bakes in the layout of their private types.
pub(super) fn library_version(host: &Host, compiler: &Compiler) -> Result<Key> {
    host.cache.remember_while(Key::of(("druntime", compiler.identity)), || {
        let mut stamps = vec![];
        for module in ["core.memory", "std.parallelism"] {
            let folder = compiler.source_of(host, module)?.map(|file| file.with_file_name(""));
            let entries = folder.into_iter().flat_map(|folder| WalkDir::new(folder).sort_by_file_name());
            let is_for_windows = |path: &Path| path.iter().any(|part| part == "windows");
            let files = entries.flatten().map(walkdir::DirEntry::into_path);
            stamps.extend(files.filter(|path| !is_for_windows(path)).map(Stamp::of));
        }
        Ok((Key::of(&stamps), stamps))
    })
}

/// From an archive, the linker takes a module only if the program uses it and has no copy of its own.
fn archive(host: &Host, object: &Path, key: Key) -> Result<PathBuf> {
    let path = object.with_extension("a");
    let make = || {
        run_tool(host, &Command::new("ar").arg("rcs").arg(&path).arg(object), || {
            format!("ar cannot write {}", path.display())
        })
        .map(drop)
    };
    host.cache.provide(Key::of(("archive", key)), &path, make).map(|()| path)
}

pub(super) fn run_tool(host: &Host, command: &Command, failure: impl FnOnce() -> String) -> Result<String> {
    let output = host.supervisor.capture(command)?;
    if output.status.success() {
        Ok(output.text())
    } else {
        Err(Error::unavailable(failure()).with_detail(output.text()).with_command(command))
    }
}

fn usual_flags(family: Family) -> &'static [&'static str] {
    match family {
        Family::Ldc => &["-c", "-I.", "-O2", "-w", "-singleobj", "--frame-pointer=all"],
        Family::Gdc => &["-c", "-I.", "-O2", "-Wall", "-Werror", "-fno-omit-frame-pointer"],
        Family::Dmd => &["-c", "-I.", "-O", "-w", "-gs", "-fPIC"],
    }
}

fn files_in<'a>(folder: &'a Dir) -> Vec<&'a File<'a>> {
    let files_of = |entry: &'a DirEntry| match entry {
        DirEntry::Dir(folder) => files_in(folder),
        DirEntry::File(file) => vec![file],
    };
    folder.entries().iter().flat_map(files_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_error_in_our_source_means_that_the_hooks_do_not_fit() {
        let said =
            |output: &str| blames_the_source(&Error::unavailable("cannot compile").with_detail(output));
        assert!(said("dubsan/leak.d(3): Error: undefined identifier `x`"));
        assert!(said("dubsan/leak.d:3:1: error: undefined identifier 'x'"));
        assert!(!said("Error: cannot write object file 'runtime.o': No space left on device"));
        assert!(!said("dubsan/leak.d: fatal error: closing ccX.s: No space left on device"));
    }
}
