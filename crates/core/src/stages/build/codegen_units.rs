//! Compiles a package in codegen units, on every core, and only the units that changed.
//!
//! LDC generates code on one core, and that is most of a build. Compiling modules in separate calls would
//! lose the tests in templates, so one call still sees every module, but stops at bitcode. Further calls turn
//! the bitcode into objects as it appears, and those are cached by its content. AddressSanitizer's pass is a third of
//! the first call, which every edit repeats, so it is left to the further ones.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, mpsc};
use std::{fs, io};

use object::{Object, ObjectSymbol};

use super::arguments::Arguments;
use super::bitcode;
use super::instance_hosts::{self, InstanceHosts};
use crate::base::cache::{Cache, Key};
use crate::base::error::{Error, OnPath};
use crate::base::files::{map_file, write_file};
use crate::base::sync::{cores, lock, side_by_side};
use crate::dlang::source::Source;
use crate::dlang::toolchain::{Compiler, Family};

/// Starting the compiler costs about as much as 100 kB of bitcode, so modules smaller than this share a unit.
const UNIT_BYTES: usize = 128 * 1024;

/// One in so many of those ends its unit. A hash of its name decides, so that no module's growth moves another.
const MODULES_IN_A_UNIT: u64 = 8;

/// With these, the compiler marks the functions that AddressSanitizer is to check, and its pass leaves them alone.
const IDLE_ADDRESS_PASS: [&str; 6] = [
    "--asan-instrument-reads=0",
    "--asan-instrument-writes=0",
    "--asan-instrument-atomics=0",
    "--asan-instrument-byval=0",
    "--asan-stack=0",
    "--asan-globals=0",
];

/// Merged into one unit, the constructors of several modules would fall out of their shared section group.
const UNGROUPED_CONSTRUCTORS: &str = "--asan-with-comdat=false";

/// A module with each kind of thing that the pass instruments.
const SAMPLE: &str = "__gshared int[4] table;
void use(int*);
int sample(int* p, size_t n) { int[3] local; use(local.ptr); *p = table.ptr[n]; return local.ptr[n]; }
";

/// How flags start whose whole effect is in the bitcode.
#[rustfmt::skip]
const FRONT_END_FLAGS: &[&str] = &[
    "I", "J", "allinst", "betterC", "boundscheck", "checkaction", "cov", "d-debug", "d-version", "dip",
    "disable-inlining", "disable-verify", "enable-color", "extern-std", "frame-pointer", "fsanitize",
    "gline-tables-only", "ignore", "lowmem", "makedeps", "mv=", "O0", "od=", "of", "preview", "release", "revert",
    "transition", "unittest", "vcolumns", "verrors", "vtls",
];
const SHORT_FRONT_END_FLAGS: &[&str] = &["c", "d", "de", "dw", "g", "main", "oq", "w", "wi"];

/// How flags start that the code generator needs as well. With any flag that is in no list, the compile stays whole.
const BACK_END_FLAGS: &[&str] = &["m64", "mattr", "mcpu", "relocation-model"];

/// LDC reads bitcode only beside a D module, which may be empty.
const HOST_MODULE: &str = "dubsan_unit.d";

pub(super) struct CodegenUnits<'a> {
    compiler: &'a Compiler,
    cache: &'a Cache,
    /// Holds the bitcode, for the time of this compile.
    folder: PathBuf,
    /// Holds the objects, which a later link may need.
    objects_folder: PathBuf,
    back_end_flags: Vec<&'a str>,
    /// Whether AddressSanitizer's pass runs with the code generator.
    defers_pass: bool,
}

/// Consecutive modules, and a hash of each one's bitcode.
#[derive(Default)]
struct CodegenUnit {
    number: usize,
    files: Vec<PathBuf>,
    contents: Vec<Key>,
}

impl<'a> CodegenUnits<'a> {
    /// `None` for a command that must run as it is.
    pub(super) fn plan(
        compiler: &'a Compiler,
        cache: &'a Cache,
        folder: PathBuf,
        objects_folder: PathBuf,
        arguments: &'a Arguments,
    ) -> Option<Self> {
        let is_known = |word: &String| match word.strip_prefix('-') {
            Some(name) if SHORT_FRONT_END_FLAGS.contains(&name.trim_start_matches('-')) => true,
            Some(_) => is_among(FRONT_END_FLAGS, word) || is_among(BACK_END_FLAGS, word),
            None => word.ends_with(".d"),
        };
        let flags_among = |prefixes: &[&str]| -> Vec<&str> {
            arguments.0.iter().map(String::as_str).filter(|word| is_among(prefixes, word)).collect()
        };
        if compiler.dialect != Family::Ldc || !arguments.has(&["c"]) {
            return None;
        }
        if let Some(word) = arguments.0.iter().find(|word| !is_known(word)) {
            tracing::info!("compiling as one object, as the effect of {word} on code generation is unknown");
            return None;
        }
        let mut back_end_flags = flags_among(BACK_END_FLAGS);
        let mut for_the_pass = flags_among(&["fsanitize"]);
        for_the_pass.retain(|word| !is_among(&["fsanitize-blacklist"], word));
        // Any other sanitizer's pass would run twice.
        let defers_pass = for_the_pass.contains(&"-fsanitize=address")
            && for_the_pass.iter().all(|word| {
                is_among(&["fsanitize=address", "fsanitize-recover", "fsanitize-address-"], word)
            })
            && can_defer_pass(compiler, cache, &folder);
        if defers_pass {
            back_end_flags.extend(for_the_pass.into_iter().chain([UNGROUPED_CONSTRUCTORS]));
        }
        Some(Self { compiler, cache, folder, objects_folder, back_end_flags, defers_pass })
    }

    /// Returns the objects in link order, or `None` if the source has errors, which the compiler has printed.
    pub(super) fn compile(&self, arguments: &Arguments) -> io::Result<Option<Vec<PathBuf>>> {
        let _ = fs::remove_dir_all(&self.objects_folder);
        fs::create_dir_all(&self.objects_folder)?;
        fs::write(self.folder.join(HOST_MODULE), "")?;
        let (sender, receiver) = mpsc::channel();
        let receiver = Mutex::new(receiver);
        let generate = |_| {
            let units = std::iter::from_fn(|| lock(&receiver).recv().ok());
            units.map(|unit| self.object(&unit)).collect::<Vec<_>>()
        };
        let (compiled, objects) = std::thread::scope(|scope| {
            let front_end = scope.spawn(move || self.emit_bitcode(arguments, |unit| drop(sender.send(unit))));
            let objects = side_by_side(0..cores(), generate);
            (front_end.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), objects)
        });
        let mut objects = objects.into_iter().flatten().collect::<io::Result<Vec<_>>>()?;
        objects.sort();
        Ok(compiled?.then(|| objects.into_iter().map(|(_, path)| path).collect()))
    }

    /// Units come in the order in which a single object would hold their modules, which is that of the tests.
    fn emit_bitcode(&self, arguments: &Arguments, ready: impl Fn(CodegenUnit)) -> io::Result<bool> {
        let mut words: Vec<_> = arguments.0.iter().filter(|word| !word.starts_with("-of")).cloned().collect();
        words.extend([
            "--output-bc".into(),
            "--oq".into(),
            "-v".into(),
            format!("-od={}", self.folder.display()),
        ]);
        words.push(UNGROUPED_CONSTRUCTORS.into());
        if self.defers_pass {
            words.extend(IDLE_ADDRESS_PASS.map(String::from));
        }
        // With coverage, each module would leave a file of line counts.
        let is_plain = !words.iter().any(|word| is_among(&["betterC", "cov"], word));
        let hosts = if is_plain { InstanceHosts::for_sources(self.cache, arguments.sources()) } else { None };
        if let Some(hosts) = &hosts {
            words.insert(0, hosts.first.to_string_lossy().into_owned());
            words.extend(hosts.rest.iter().map(|file| file.to_string_lossy().into_owned()));
        }
        let file = self.folder.join("arguments");
        fs::write(&file, Arguments(words).encode(Family::Ldc))?;
        let front_end = duct::cmd!(&self.compiler.path, format!("@{}", file.display()))
            .stderr_capture()
            .unchecked()
            .reader()?;

        let mut names = ModuleNames::of(arguments);
        let (mut unit, mut current) = (CodegenUnit::default(), None::<PathBuf>);
        // With -v, the compiler names each module as it starts on it, by when the one before is on disk.
        for line in BufReader::new(&front_end).split(b'\n') {
            let line = line?;
            let Some(module) = line.strip_prefix(b"code ") else { continue };
            let name = names.take(String::from_utf8_lossy(module).trim());
            let next = self.folder.join(format!("{name}.bc"));
            if let Some(finished) = current.replace(next) {
                unit.add(finished, &ready)?;
            }
            // It is the last module, and a large one, so those before it need not wait.
            if name == instance_hosts::FIRST {
                unit.close(&ready);
            }
        }
        let output = front_end.try_wait()?.ok_or(io::ErrorKind::WouldBlock)?;
        let said = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() && hosts.is_some_and(|hosts| hosts.are_named_in(&said)) {
            return Err(io::Error::other(format!("this Phobos lacks a module that we import: {said}")));
        }
        match current {
            Some(last) if output.status.success() => unit.add(last, &ready).map(|()| unit.close(&ready))?,
            // Errors in the source would be the same in one unit. Any other failure may not be.
            None if output.status.code() == Some(1) => {}
            _ => return Err(io::Error::other("the compiler failed while writing bitcode")),
        }
        io::stderr().write_all(&output.stderr).map(|()| output.status.success())
    }

    fn object(&self, unit: &CodegenUnit) -> io::Result<(usize, PathBuf)> {
        let meaning: Result<Vec<Key>, Error> =
            self.cache.remember(Key::of_this_build(("meaning", &unit.contents)), || {
                unit.files.iter().map(|file| Ok(bitcode::hash(&map_file(file)?))).collect()
            });
        let key = Key::of((
            "unit",
            self.compiler.identity,
            &self.back_end_flags,
            meaning.map_err(io::Error::other)?,
        ));
        let path = self.objects_folder.join(format!("{}.o", unit.number));
        let make = || {
            tracing::debug!("generating code for {:?}", unit.files);
            let flags =
                ["-c", "-betterC", "--disable-verify", HOST_MODULE, &self.compiler.output_flag(&path)]
                    .map(PathBuf::from);
            let words = flags
                .into_iter()
                .chain(self.back_end_flags.iter().map(PathBuf::from))
                .chain(unit.files.clone());
            duct::cmd(&self.compiler.path, words)
                .dir(&self.folder)
                .stderr_null()
                .run()
                .map(drop)
                .on("generate", &path)
        };
        self.cache.provide(key, &path, make).map_err(io::Error::other)?;
        Ok((unit.number, path))
    }
}

/// Whether `word` is a flag that starts with one of `prefixes`.
fn is_among(prefixes: &[&str], word: &str) -> bool {
    word.starts_with('-') && prefixes.iter().any(|prefix| word.trim_start_matches('-').starts_with(prefix))
}

/// The full names of a compile's modules, by their last part, which is all that the compiler prints.
struct ModuleNames(HashMap<String, Vec<String>>);

impl ModuleNames {
    fn of(arguments: &Arguments) -> Self {
        let sources: Vec<_> = arguments.sources().flat_map(Source::read).collect();
        let mut names = HashMap::<_, Vec<_>>::new();
        for name in sources.iter().filter_map(Source::module_name).map(str::to_owned) {
            names.entry(name.rsplit('.').next().unwrap_or_default().to_owned()).or_default().push(name);
        }
        Self(names)
    }

    /// The compiler works from the last source file to the first.
    fn take(&mut self, last_part: &str) -> String {
        self.0.get_mut(last_part).and_then(Vec::pop).unwrap_or_else(|| last_part.to_owned())
    }
}

impl CodegenUnit {
    /// Takes in the next module, and hands each unit that this completes to `ready`.
    fn add(&mut self, file: PathBuf, ready: &impl Fn(Self)) -> io::Result<()> {
        let bitcode = fs::read(&file)?;
        let stands_alone = bitcode.len() >= UNIT_BYTES;
        if stands_alone {
            self.close(ready);
        }
        let name = file.file_name().unwrap_or_default().as_encoded_bytes();
        let is_last = stands_alone || xxhash_rust::xxh3::xxh3_64(name).is_multiple_of(MODULES_IN_A_UNIT);
        self.contents.push(Key::of(bitcode));
        self.files.push(file);
        if is_last {
            self.close(ready);
        }
        Ok(())
    }

    fn close(&mut self, ready: &impl Fn(Self)) {
        if !self.files.is_empty() {
            ready(std::mem::replace(self, Self { number: self.number + 1, ..Self::default() }));
        }
    }
}

/// Whether bitcode that has been through the idle pass gets every check from a later one. LLVM does not promise that,
/// and code without its checks would pass every test, so each compiler must show it on a sample.
fn can_defer_pass(compiler: &Compiler, cache: &Cache, scratch: &Path) -> bool {
    let folder = scratch.join("sample");
    let compile = |words: &[&str], output: &str| {
        let usual = ["-c", "-betterC", "-fsanitize=address", UNGROUPED_CONSTRUCTORS, "-of", output];
        let command = duct::cmd(&compiler.path, usual.iter().chain(words)).dir(&folder);
        command.stdout_null().stderr_null().run().on("start", &compiler.path)
    };
    let calls = |words: &[&str]| {
        let data = compile(words, "sample.o").and_then(|_| map_file(&folder.join("sample.o")))?;
        let object = object::File::parse(&*data).map_err(io::Error::other).on("read", &folder)?;
        let names =
            object.symbols().filter(ObjectSymbol::is_undefined).filter_map(|symbol| symbol.name().ok());
        Ok::<_, Error>(
            names.filter(|name| name.starts_with("__asan_")).map(str::to_owned).collect::<BTreeSet<_>>(),
        )
    };
    let answer = cache.remember(Key::of_this_build(("deferred pass", compiler.identity)), || {
        write_file(&folder.join("sample.d"), SAMPLE)?;
        write_file(&folder.join(HOST_MODULE), "")?;
        compile(&[&["--output-bc", "sample.d"], &IDLE_ADDRESS_PASS[..]].concat(), "idle.bc")?;
        Ok(calls(&[HOST_MODULE, "idle.bc"])? == calls(&["sample.d"])?)
    });
    if answer != Ok(true) {
        tracing::info!("instrumenting in the first call, as {compiler} cannot do it later: {answer:?}");
    }
    answer == Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_that_grows_moves_no_other_into_another_unit() {
        let folder = tempfile::tempdir().unwrap();
        let cut = |size_of_one: usize| {
            let (units, mut unit) = (Mutex::new(BTreeSet::new()), CodegenUnit::default());
            let ready = |unit: CodegenUnit| lock(&units).extend([unit.files]);
            for number in 0..60 {
                let file = folder.path().join(format!("m{number}.bc"));
                fs::write(&file, vec![0; if number == 5 { size_of_one } else { 9000 }]).unwrap();
                unit.add(file, &ready).unwrap();
            }
            unit.close(&ready);
            units.into_inner().unwrap()
        };
        let before = cut(10);
        assert!(before.len() > 3 && before.iter().map(Vec::len).sum::<usize>() == 60);
        assert_eq!(cut(UNIT_BYTES - 1), before);
        // Large enough to stand alone, it only splits the unit that it was in.
        assert_eq!(before.difference(&cut(UNIT_BYTES)).count(), 1);
    }
}
