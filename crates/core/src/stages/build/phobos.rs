//! Builds Phobos again from the toolchain's own source, with a sanitizer's checks, as an archive that is linked
//! ahead of the stock library.
//!
//! The archive holds every module. If it lacked one template instance, the linker would take that from a stock
//! module, whose other symbols then clash with ours.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use include_dir::{Dir, include_dir};
use walkdir::WalkDir;

use super::runtime::{Runtime, blames_the_source, library_version, run_tool};
use crate::base::cache::Key;
use crate::base::error::{Error, OnPath, Result};
use crate::base::files::{map_file, write_file};
use crate::base::host::Host;
use crate::base::platform::elf;
use crate::base::process::Command;
use crate::base::sync::{cores, lock, side_by_side};
use crate::checker::{CheckedPhobos, Unit};
use crate::dlang::toolchain::{Compiler, Family};

/// The parts whose loops would be many times slower without optimisation. Optimising everything would take four
/// times as long to build.
const HOT: &[&str] = &["bigint.d", "digest", "internal/digest", "internal/math"];

/// How many compiler calls share the other modules. It is fixed, so that the archive is the same on every machine.
const SHARES: usize = 6;

/// Our own modules in the archive, which carry the checks into druntime and zlib.
static EXTRAS: Dir = include_dir!("$CARGO_MANIFEST_DIR/dub-templates/phobos");

/// Is told how a long job gets on.
pub(crate) trait Progress: Sync {
    fn begin(&self, activity: &str, steps: usize);
    fn step(&self);
}

impl Runtime {
    /// Adds the checked Phobos to the link, if this checker has one.
    pub(crate) fn with_checked_phobos(mut self, host: &Host, progress: &dyn Progress) -> Result<Self> {
        let Some(wanted) = self.instrumentation.phobos.clone() else { return Ok(self) };
        let compiler = &self.compiler;
        let Some(folder) =
            compiler.source_of(host, "std.stdio")?.and_then(|file| Some(file.parent()?.to_owned()))
        else {
            return Ok(self.leaving_phobos_unchecked("this compiler ships without its source"));
        };
        let extras: Vec<_> = EXTRAS.files().map(|file| file.contents()).collect();
        let replaced = &self.instrumentation.units;
        let key = Key::of((
            "phobos",
            compiler.identity,
            library_version(host, compiler)?,
            &wanted,
            replaced,
            HOT,
            self.instrumentation.proof,
            &extras,
        ));
        let scratch = host.new_folder("phobos")?;
        let make = |archive: &Path| {
            let extras = host.new_folder("phobos-extras")?;
            EXTRAS.extract(&extras).on("write", &extras)?;
            let units = plan(compiler, &folder, &extras, &wanted, replaced);
            progress.begin("building Phobos with checks, once for this compiler", units.len());
            build(host, compiler, &units, &scratch, archive, progress)?;
            self.instrumentation.proof.map_or(Ok(()), |proof| rename_proof(archive, proof))
        };
        // Another run may be building it at this moment.
        let _turn = host.supervisor.while_blocked(|| host.cache.take_turn(key));
        let stored = match host.cache.large_file(key, &scratch.join("built.a"), make) {
            Err(error) if blames_the_source(&error) => {
                tracing::warn!("going on with the stock Phobos: {}", error.detail.unwrap_or(error.message));
                return Ok(self.leaving_phobos_unchecked("its source does not compile"));
            }
            stored => stored?,
        };
        // A path in the scratch folder is not among the link's inputs, which would be hashed in every run.
        let archive = scratch.join("libphobos-checked.a");
        std::os::unix::fs::symlink(stored, &archive).on("create", &archive)?;
        let trial = || flags_that_link(host, &self, &archive);
        let Ok(further) = host.cache.remember(Key::of(("phobos links", key)), trial) else {
            host.supervisor.check_stopped()?;
            return Ok(self.leaving_phobos_unchecked("its checked build does not link"));
        };
        self.phobos_flags = link_flags(compiler, &archive, &further);
        self.key = Key::of((self.key, key));
        Ok(self)
    }

    fn leaving_phobos_unchecked(mut self, why: &str) -> Self {
        self.instrumentation.unchecked.push(format!("accesses inside Phobos: {why}"));
        self
    }
}

/// Changes the last letter of the local symbol that proves an object instrumented, wherever `archive` has it. A binary
/// then has that symbol only if the user's own code is instrumented.
fn rename_proof(archive: &Path, proof: &str) -> Result<()> {
    let places: Vec<_> = memchr::memmem::find_iter(&map_file(archive)?, proof).collect();
    let file = File::options().write(true).open(archive).on("write", archive)?;
    places
        .iter()
        .try_for_each(|at| file.write_all_at(b"P", (at + proof.len() - 1) as u64))
        .on("write", archive)
}

/// The archive goes after the user's own libraries, which may need it too. `--as-needed` then drops a shared stock
/// Phobos, of which nothing is used.
fn link_flags(compiler: &Compiler, archive: &Path, further: &[String]) -> Vec<String> {
    let words = [&*archive.to_string_lossy(), "--as-needed"].map(String::from);
    words.iter().chain(further).flat_map(|word| compiler.linker_argument(word)).collect()
}

/// The further linker flags with which a program links against `archive` and its hooks. A distribution's shared Phobos
/// depends on the system's zlib, which the compiler does not name to the linker.
fn flags_that_link(host: &Host, runtime: &Runtime, archive: &Path) -> Result<Vec<String>> {
    let Runtime { compiler, instrumentation: added, objects, .. } = runtime;
    let folder = host.new_folder("probe")?;
    write_file(&folder.join("probe.d"), "import std.zlib : compress; void main() { compress(`a`); }")?;
    let mut hooks = elf::hook_flags(archive)?;
    // A static druntime calls some of the hooked functions itself, after the linker has left our archive.
    let in_druntime = hooks
        .iter()
        .filter_map(|flag| flag.strip_prefix("--wrap="))
        .filter(|name| !name.starts_with("_D3std"));
    hooks.extend(Vec::from_iter(in_druntime.map(|name| format!("--undefined=__wrap_{name}"))));
    for further in [hooks.clone(), [hooks, vec![elf::SYSTEM_ZLIB.to_owned()]].concat()] {
        let link = compiler
            .command()
            .in_folder(&folder)
            .args(&added.flags)
            .arg("probe.d")
            .args(objects)
            .args(&added.link_flags);
        let output = host.supervisor.capture(&link.args(link_flags(compiler, archive, &further)))?;
        if output.status.success() {
            return Ok(further);
        }
        tracing::warn!("the checked Phobos does not link with {further:?}: {}", output.text());
    }
    Err(Error::unavailable("the checked Phobos does not link"))
}

/// The compiler calls that make the archive. The linker takes a template instance from the first member that has
/// it, so those without checks come last.
fn plan(
    compiler: &Compiler,
    folder: &Path,
    extras: &Path,
    wanted: &CheckedPhobos,
    replaced: &[Unit],
) -> Vec<Unit> {
    let is_replaced = |file: &PathBuf| {
        replaced.iter().flat_map(|unit| &unit.sources).any(|source| source.file_name() == file.file_name())
    };
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let mut files: Vec<_> = entries
        .map(walkdir::DirEntry::into_path)
        .filter(|file| file.extension().is_some_and(|ending| ending == "d") && !is_replaced(file))
        .collect();
    let mut take = |parts: &[&str]| -> Vec<_> {
        files.extract_if(.., |file| parts.iter().any(|part| file.starts_with(folder.join(part)))).collect()
    };
    take(&["windows"]);
    let unit = |sources: Vec<PathBuf>, level: &str, checks: &[String]| {
        let flags = stock_flags(compiler.family).iter().chain([&level]).map(|&flag| flag.to_owned());
        Unit { sources, flags: flags.chain(checks.iter().cloned()).collect() }
    };
    // Each is an object of its own, since the runtime hooks the calls between them.
    let unchecked: Vec<_> =
        wanted.unchecked_parts.iter().map(|part| unit(take(&[part]), "-O2", &[])).collect();
    let hot = unit(take(HOT), "-O1", &wanted.flags);
    let shares = files.chunks(files.len().div_ceil(SHARES).max(1));
    let shares = shares.map(|share| unit(share.to_vec(), "-O0", &wanted.flags));
    let extras = EXTRAS.files().map(|file| {
        let mut extra = unit(vec![extras.join(file.path())], "-O0", &wanted.flags);
        extra.flags.push(compiler.choose("-allinst", "-fall-instantiations", "-allinst").into());
        extra.flags.push(format!("-I{}", extras.display()));
        extra
    });
    let all = [hot].into_iter().chain(shares).chain(extras).chain(unchecked).chain(replaced.iter().cloned());
    all.filter(|unit| !unit.sources.is_empty()).collect()
}

/// The flags that give Phobos the names and the behaviour of the stock build: `D_FLAGS` in LDC's
/// `runtime/CMakeLists.txt`, and their like for GDC.
fn stock_flags(family: Family) -> &'static [&'static str] {
    #[rustfmt::skip]
    let flags: &[&str] = match family {
        Family::Gdc => &[
            "-frelease", "-fpreview=dip1000", "-fpreview=dtorfields", "-fpreview=fieldwise",
            "-g1", "-w", "-fPIE", "-ffunction-sections", "-fdata-sections",
        ],
        Family::Ldc | Family::Dmd => &[
            "-release", "-preview=dip1000", "-preview=dtorfields", "-preview=fieldwise",
            "-gline-tables-only", "-d", "--disable-verify",
        ],
    };
    flags
}

fn build(
    host: &Host,
    compiler: &Compiler,
    units: &[Unit],
    scratch: &Path,
    archive: &Path,
    progress: &dyn Progress,
) -> Result<()> {
    let compile = |number: usize, unit: &Unit| {
        let folder = scratch.join(format!("objects-{number:02}"));
        std::fs::create_dir(&folder).on("create", &folder)?;
        // LDC writes an object for each module. GDC can do so only in a call for each, which takes far longer.
        let output = compiler.choose(&["-oq"][..], &["-o", "all.o"], &[]);
        let command = compiler.command().in_folder(&folder).arg("-c").args(output);
        let failure = || format!("{compiler} cannot compile its own Phobos");
        run_tool(host, &command.args(&unit.flags).args(&unit.sources), failure)?;
        progress.step();
        Ok(())
    };
    let waiting = Mutex::new(units.iter().enumerate());
    let next = || lock(&waiting).next();
    let work = |_| std::iter::from_fn(next).try_for_each(|(number, unit)| compile(number, unit));
    side_by_side(0..cores(), work).into_iter().collect::<Result<()>>()?;

    let written = WalkDir::new(scratch).min_depth(2).sort_by_file_name().into_iter().flatten();
    let objects = written.map(walkdir::DirEntry::into_path);
    // `q` keeps members whose names are the same.
    let pack = Command::new("ar").arg("qcs").arg(archive).args(objects);
    run_tool(host, &pack, || format!("ar cannot write {}", archive.display())).map(drop)
}
