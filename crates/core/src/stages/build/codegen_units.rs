//! Compiles a package in codegen units, on every core, and only the units that changed.
//!
//! LDC generates code on one core, and that is most of a build. Compiling modules in separate calls would
//! lose the tests in templates, so one call still sees every module, but stops at bitcode. Further calls turn
//! the bitcode into objects as it appears, and those are cached by its content.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};
use std::{fs, io};

use super::arguments::Arguments;
use crate::base::cache::{Cache, Key};
use crate::base::error::OnPath;
use crate::base::sync::{cores, lock, side_by_side};
use crate::dlang::source::Source;
use crate::dlang::toolchain::{Compiler, Family};

/// Starting the compiler costs about as much as 100 kB of bitcode, so small modules share a unit.
const UNIT_BYTES: usize = 512 * 1024;

/// How flags start whose whole effect is in the bitcode.
#[rustfmt::skip]
const FRONT_END_FLAGS: &[&str] = &[
    "I", "J", "allinst", "betterC", "boundscheck", "checkaction", "cov", "d-debug", "d-version", "dip",
    "disable-inlining", "disable-verify", "enable-color", "extern-std", "frame-pointer", "fsanitize",
    "gline-tables-only", "ignore", "lowmem", "makedeps", "O0", "od=", "of", "preview", "release", "revert",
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
    back_end_flags: Vec<&'a String>,
}

/// Consecutive modules, and a hash of each one's bitcode.
#[derive(Default)]
struct CodegenUnit {
    number: usize,
    files: Vec<PathBuf>,
    contents: Vec<Key>,
    bytes: usize,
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
        let is_among = |prefixes: &[&str], word: &str| {
            word.starts_with('-')
                && prefixes.iter().any(|prefix| word.trim_start_matches('-').starts_with(prefix))
        };
        let is_known = |word: &String| match word.strip_prefix('-') {
            Some(name) if SHORT_FRONT_END_FLAGS.contains(&name.trim_start_matches('-')) => true,
            Some(_) => is_among(FRONT_END_FLAGS, word) || is_among(BACK_END_FLAGS, word),
            None => word.ends_with(".d"),
        };
        let back_end_flags = arguments.0.iter().filter(|word| is_among(BACK_END_FLAGS, word)).collect();
        if compiler.dialect != Family::Ldc || !arguments.has(&["c"]) {
            return None;
        }
        if let Some(word) = arguments.0.iter().find(|word| !is_known(word)) {
            tracing::info!("compiling as one object, as the effect of {word} on code generation is unknown");
            return None;
        }
        Some(Self { compiler, cache, folder, objects_folder, back_end_flags })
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
        // Merged into one unit, the constructors of several modules would fall out of their shared section group.
        words.push("--asan-with-comdat=false".into());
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
            let next = self.folder.join(format!("{}.bc", names.take(String::from_utf8_lossy(module).trim())));
            if let Some(finished) = current.replace(next) {
                unit.add(finished)?;
            }
            if unit.bytes >= UNIT_BYTES {
                let next = CodegenUnit { number: unit.number + 1, ..CodegenUnit::default() };
                ready(std::mem::replace(&mut unit, next));
            }
        }
        let output = front_end.try_wait()?.ok_or(io::ErrorKind::WouldBlock)?;
        match current {
            Some(last) if output.status.success() => unit.add(last).map(|()| ready(unit))?,
            // Errors in the source would be the same in one unit. Any other failure may not be.
            None if output.status.code() == Some(1) => {}
            _ => return Err(io::Error::other("the compiler failed while writing bitcode")),
        }
        io::stderr().write_all(&output.stderr).map(|()| output.status.success())
    }

    fn object(&self, unit: &CodegenUnit) -> io::Result<(usize, PathBuf)> {
        let key = Key::of(("unit", self.compiler.identity, &self.back_end_flags, &unit.contents));
        let path = self.objects_folder.join(format!("{}.o", unit.number));
        let make = || {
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

/// The full names of a compile's modules, by their last part, which is all that the compiler prints.
struct ModuleNames(HashMap<String, Vec<String>>);

impl ModuleNames {
    fn of(arguments: &Arguments) -> Self {
        let mut names = HashMap::<_, Vec<_>>::new();
        for name in arguments
            .sources()
            .flat_map(Source::read)
            .filter_map(|source| source.module_name().map(str::to_owned))
        {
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
    fn add(&mut self, file: PathBuf) -> io::Result<()> {
        let bitcode = fs::read(&file)?;
        self.bytes += bitcode.len();
        self.contents.push(Key::of(bitcode));
        self.files.push(file);
        Ok(())
    }
}
