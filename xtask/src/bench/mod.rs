//! Times our commands and their baselines in turns, and prints the median ratios.

mod builds;
mod collector;
mod generate;
mod lab;
mod races;
mod replay;
mod runs;

use std::path::PathBuf;

use anyhow::Result;
use lab::Lab;

#[derive(clap::Args)]
pub struct Options {
    /// Time the builds of a copy of this package, and of its last commits, in place of every row on generated ones
    #[arg(long, value_name = "DIR")]
    package: Option<PathBuf>,
    /// Use the NEW toolchain of `cargo xtask test`, not the one on PATH
    #[arg(long)]
    new: bool,
    /// Only the rows whose name contains this; may be repeated
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// How many turns each side gets
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    turns: u8,
    /// How many of the package's commits to replay
    #[arg(long, default_value_t = 20, requires = "package")]
    commits: usize,
}

pub fn run(options: &Options) -> Result<()> {
    crate::cargo("build --release").run()?;
    let lab = Lab::open(options)?;
    if let Some(package) = &options.package {
        let name = package.file_name().unwrap_or_default().to_string_lossy();
        collector::suite_row(&lab, &name, package)?;
        builds::rows(&lab, &name, package)?;
        races::stress_row(&lab, &name, &builds::copy(&lab, package)?)?;
        return replay::row(&lab, &name, package, options.commits);
    }
    for (name, modules) in [("small", 6), ("large", 30)] {
        builds::rows(&lab, name, &lab.package(&generate::application(modules))?)?;
    }
    collector::rows(&lab)?;
    races::rows(&lab)?;
    runs::rows(&lab)
}
