//! Packages in temporary folders, and commands run in them with a clean environment.

mod git;
mod manual;
mod report;
mod toolchain;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::RwLock;
use std::time::{Duration, Instant};

pub use manual::examples;
pub use report::Report;
use tempfile::TempDir;
pub use toolchain::{Toolchain, every_compiler, newest, toolchains};

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// A package with a home folder of its own, so that dub remembers nothing from another test.
pub struct Package {
    pub root: PathBuf,
    pub toolchain: Toolchain,
    top: TempDir,
    is_alone: bool,
}

/// Each command holds this while it runs, so that one of them can have the processors to itself.
static MACHINE: RwLock<()> = RwLock::new(());

impl Package {
    pub fn empty(toolchain: &Toolchain) -> Self {
        let top = tempfile::tempdir().unwrap();
        let root = top.path().canonicalize().unwrap().join("package");
        fs::create_dir(&root).unwrap();
        let package = Self { root, toolchain: toolchain.clone(), top, is_alone: false };
        package.write("../home/.dub/settings.json", r#"{"skipRegistry": "all"}"#);
        package
    }

    /// The library `shop`, whose one module `cart` is `source`.
    pub fn library(toolchain: &Toolchain, source: &str) -> Self {
        Self::empty(toolchain)
            .with("dub.sdl", "name \"shop\"\ntargetType \"library\"\n")
            .with("source/cart.d", source)
    }

    /// A copy of `tests/fixtures/<name>`.
    pub fn fixture(toolchain: &Toolchain, name: &str) -> Self {
        let (package, original) = (Self::empty(toolchain), repository().join("tests/fixtures").join(name));
        for file in files_in(&original) {
            package.write(&file, fs::read(original.join(&file)).unwrap());
        }
        package
    }

    pub fn with(self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        self.write(path, contents);
        self
    }

    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_else(|cause| panic!("{path}: {cause}"))
    }

    pub fn has(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    /// `line` is split as by a shell, and may start with `NAME=value` words. Our commands and the toolchain
    /// come first on PATH. Only our cache is shared between tests.
    pub fn command(&self, line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        let (variables, words) = words.split_at(words.iter().take_while(|word| word.contains('=')).count());
        let ours = Path::new(env!("CARGO_BIN_EXE_dub-sanitize")).parent().unwrap().to_owned();
        let usual = std::env::var_os("PATH").unwrap_or_default();
        let path = [ours, self.toolchain.folder.clone()].into_iter().chain(std::env::split_paths(&usual));
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(&self.root).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::join_paths(path).unwrap()).env("LANG", "C.UTF-8");
        command.env("HOME", self.top.path().join("home")).env("DC", self.toolchain.compiler);
        command.env("DUB_SANITIZE_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command.envs(variables.iter().filter_map(|word| word.split_once('=')));
        command
    }

    /// Runs each command while no other test runs one. A crowded machine can defeat a provoked schedule.
    pub fn alone(self) -> Self {
        Self { is_alone: true, ..self }
    }

    pub fn run(&self, line: &str) -> Ran {
        let _turn = (self.is_alone.then(|| MACHINE.write()), (!self.is_alone).then(|| MACHINE.read()));
        let output = self.command(line).output().unwrap_or_else(|cause| panic!("{line}: {cause}"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let line = format!("{line} [{}]", self.toolchain.name);
        Ran { line, code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Runs one of our commands with `--format json`.
    pub fn report(&self, line: &str) -> Report {
        let (options, arguments) = line.split_at(line.find(" -- ").unwrap_or(line.len()));
        Report::of(self.run(&format!("{options} --format json{arguments}")))
    }
}

/// Every file under `folder`, relative to it, less dub's own.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    let files = entries.filter_entry(|entry| entry.file_name() != OsStr::new(".dub")).map(Result::unwrap);
    files
        .filter(|file| !file.file_type().is_dir())
        .map(|file| file.path().strip_prefix(folder).unwrap().into())
        .collect()
}

/// Waits for what another process will bring about.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it did not happen within a minute");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A finished command. Its checks chain, and show all that it printed when one fails.
pub struct Ran {
    line: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// On either stream, wherever the lines were wrapped.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.has(text), "{text:?} is missing from {self}");
        self
    }

    #[track_caller]
    pub fn does_not_say(self, text: &str) -> Self {
        assert!(!self.has(text), "{text:?} is in {self}");
        self
    }

    fn has(&self, text: &str) -> bool {
        let flat =
            |text: &str| text.split_whitespace().filter(|word| *word != "│").collect::<Vec<_>>().join(" ");
        [&self.stdout, &self.stderr].iter().any(|stream| flat(stream).contains(&flat(text)))
    }
}

impl std::fmt::Display for Ran {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "`{}`, which exited with {:?}\n{:.20000}\n{:.20000}",
            self.line, self.code, self.stdout, self.stderr
        )
    }
}
