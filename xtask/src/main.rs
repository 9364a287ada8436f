//! `cargo xtask`: what developers run.

mod arm64;
mod bench;
mod cross;
mod dist;
mod matrix;
mod setup;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Parser;
use duct::{Expression, cmd};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Show a race being found, installing a D toolchain if there is none
    Demo,
    /// Install what the tests need, then check the format, run clippy, and run every test
    Test {
        /// Then test the checkers with other versions of Valgrind and compiler-rt, from conda-forge
        #[arg(long)]
        matrix: bool,
        /// Run nothing but the matrix
        #[arg(long, requires = "matrix")]
        only: bool,
    },
    /// Time our commands against the alternatives
    Bench(bench::Options),
    /// Run the demo and the main fixtures on an emulated arm64 machine
    Arm64(arm64::Options),
    /// Make an archive of the binaries, man pages and shell completions for each processor
    Dist {
        /// Make only this one's
        #[arg(long, value_name = "PROCESSOR")]
        only: Option<cross::Processor>,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo => demo(),
        Task::Test { matrix, only } => test(matrix, only),
        Task::Bench(options) => bench::run(&options),
        Task::Arm64(options) => arm64::run(&options),
        Task::Dist { only } => dist::run(only),
    }
}

fn demo() -> Result<()> {
    setup::any_toolchain()?;
    cargo("build").run()?;
    let package = tempfile::tempdir()?;
    copy_folder(&repository().join("tests/fixtures/demo"), package.path())?;
    println!("\n$ dub-sanitize thread");
    let run = cmd!(repository().join("target/debug/dub-sanitize"), "thread")
        .dir(package.path())
        .unchecked()
        .run()?;
    ensure!(run.status.code() == Some(66), "the demo's race was not found: {}", run.status);
    println!("\nThe exit code was 66: a sanitizer finding.");
    Ok(())
}

fn test(matrix: bool, only_matrix: bool) -> Result<()> {
    let has_new = setup::both_toolchains()?;
    ensure!(has_new || !matrix, "the matrix needs x86-64, and micromamba on PATH");
    if !only_matrix {
        cargo("fmt --all --check").run()?;
        cargo("clippy --workspace --all-targets -- -D warnings").run()?;
        cargo("test --workspace").run()?;
    }
    if matrix {
        matrix::run()?;
    }
    if !has_new {
        println!("The NEW toolchain was left out, since it needs x86-64, and micromamba on PATH.");
    }
    Ok(())
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the repository").to_owned()
}

fn cargo(arguments: &str) -> Expression {
    cmd(env!("CARGO"), arguments.split(' '))
        .dir(repository())
        .env("CARGO_TARGET_DIR", repository().join("target"))
}

/// Copies what `from` holds into `to`, less what dub and git keep there.
fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    let entries = walkdir::WalkDir::new(from).follow_links(true).into_iter();
    for entry in entries.filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != ".dub") {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            std::fs::create_dir_all(copy)?
        } else {
            _ = std::fs::copy(entry.path(), copy)?
        }
    }
    Ok(())
}
