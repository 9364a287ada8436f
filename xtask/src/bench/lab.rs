//! Where the benchmark keeps its packages, and how it measures a command.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use tempfile::TempDir;

use super::Options;

/// The files of a package.
pub type Files = Vec<(String, String)>;

pub struct Lab<'a> {
    options: &'a Options,
    folder: TempDir,
    path: OsString,
}

/// What one command, and the processes that it waited for, used.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// Of the largest process.
    pub megabytes: f64,
}

impl Cost {
    /// For a baseline of `count` commands, of which this was the average.
    pub fn times(self, count: f64) -> Self {
        Self { seconds: self.seconds * count, cpu_seconds: self.cpu_seconds * count, ..self }
    }

    pub fn and(self, next: Self) -> Self {
        let (seconds, cpu_seconds) = (self.seconds + next.seconds, self.cpu_seconds + next.cpu_seconds);
        Self { seconds, cpu_seconds, megabytes: self.megabytes.max(next.megabytes) }
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    /// At least this many times as fast as the baseline.
    Faster(f64),
    /// At most this many times the baseline's time.
    Within(f64),
    /// Likewise, as CPU time.
    WithinCpu(f64),
    /// At most this many seconds more.
    Beyond(f64),
}

impl<'a> Lab<'a> {
    pub fn open(options: &'a Options) -> Result<Self> {
        let first = [crate::repository().join("target/release")]
            .into_iter()
            .chain(options.new.then(crate::setup::new_toolchain));
        let usual = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths(first.chain(std::env::split_paths(&usual)))?;
        println!(
            "| Work | Ours | Baseline | Result | Target | Peak MB, ours and baseline |\n| --- | --- | --- | --- | --- | --- |"
        );
        Ok(Self { options, folder: tempfile::tempdir()?, path })
    }

    /// Whether `--only` lets the row called `name` run.
    pub fn wants(&self, name: &str) -> bool {
        self.options.only.is_empty() || self.options.only.iter().any(|only| name.contains(only))
    }

    pub fn new_folder(&self) -> Result<PathBuf> {
        Ok(tempfile::tempdir_in(&self.folder)?.keep())
    }

    pub fn package(&self, files: &Files) -> Result<PathBuf> {
        let root = self.new_folder()?;
        fs::create_dir(root.join("source"))?;
        files.iter().try_for_each(|(name, text)| fs::write(root.join(name), text))?;
        Ok(root)
    }

    /// Our cache, for commands that are given no other.
    pub fn cache(&self) -> PathBuf {
        self.folder.path().join("cache")
    }

    /// `line` is split as by a shell, and may start with `NAME=value` words. dub keeps its builds in `folder`.
    pub fn command(&self, folder: &Path, line: &str) -> Result<Command> {
        let Some(words) = shlex::split(line) else { bail!("cannot split {line}") };
        let (variables, words) = words.split_at(words.iter().take_while(|word| word.contains('=')).count());
        let home = folder.join(".dub/home");
        if !home.exists() {
            fs::create_dir_all(home.join(".dub"))?;
            fs::write(home.join(".dub/settings.json"), r#"{"skipRegistry": "all"}"#)?;
        }
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .current_dir(folder)
            .stdin(Stdio::null())
            .env("PATH", &self.path)
            .env("HOME", home);
        command
            .env("DUB_SANITIZE_CACHE", self.cache())
            .env("DC", std::env::var_os("DC").unwrap_or("ldc2".into()));
        command.envs(variables.iter().filter_map(|word| word.split_once('=')));
        Ok(command)
    }

    /// Runs a command, which must end with one of the `expected` exit codes.
    pub fn time(&self, folder: &Path, line: &str, expected: &[i32]) -> Result<Cost> {
        let log = self.folder.path().join("log");
        let (output, started) = (File::create(&log)?, Instant::now());
        let child = self.command(folder, line)?.stdout(output.try_clone()?).stderr(output).spawn()?.id();
        let mut status = 0;
        // SAFETY: `rusage` is plain data, which `wait4` fills in.
        let usage = unsafe {
            let mut usage = std::mem::zeroed::<libc::rusage>();
            libc::wait4(child as i32, &mut status, 0, &mut usage);
            usage
        };
        let seconds = started.elapsed().as_secs_f64();
        let code =
            if libc::WIFEXITED(status) { libc::WEXITSTATUS(status) } else { 128 + libc::WTERMSIG(status) };
        let log = String::from_utf8_lossy(&fs::read(log)?).into_owned();
        // dub exits with 2 both when the tests fail and when it cannot start on them, as for a missing dependency.
        let has_run = code != 2 || log.contains("Program exited with code");
        ensure!(
            expected.contains(&code) && has_run && !log.contains("failed with exit code"),
            "`{line}` exited with {code}:\n{log:.4000}"
        );
        let cpu_seconds = [usage.ru_utime, usage.ru_stime]
            .iter()
            .map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
            .sum();
        Ok(Cost { seconds, cpu_seconds, megabytes: usage.ru_maxrss as f64 / 1024.0 })
    }

    /// Measures the two sides in turns, and prints their row.
    pub fn compare(
        &self,
        name: &str,
        target: Target,
        mut ours: impl FnMut() -> Result<Cost>,
        mut baseline: impl FnMut() -> Result<Cost>,
    ) -> Result<()> {
        if !self.wants(name) {
            return Ok(());
        }
        let turns =
            (0..self.options.turns).map(|_| Ok((ours()?, baseline()?))).collect::<Result<Vec<_>>>()?;
        self.print_row(name, target, &turns);
        Ok(())
    }

    /// Each of `turns` holds our cost and the baseline's.
    pub fn print_row(&self, name: &str, target: Target, turns: &[(Cost, Cost)]) {
        let time = |cost: &Cost| {
            if matches!(target, Target::WithinCpu(_)) { cost.cpu_seconds } else { cost.seconds }
        };
        let median = |of: &dyn Fn(&Cost, &Cost) -> f64| {
            let mut values: Vec<f64> = turns.iter().map(|(ours, baseline)| of(ours, baseline)).collect();
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        };
        let ratio = median(&|ours, baseline| time(ours) / time(baseline));
        let (result, goal, is_met) = match target {
            Target::Faster(least) => {
                (format!("{:.1}x as fast", 1.0 / ratio), format!("{least}x"), 1.0 / ratio >= least)
            }
            Target::Within(most) => (format!("{ratio:.2}x the time"), format!("{most}x"), ratio <= most),
            Target::WithinCpu(most) => {
                (format!("{ratio:.2}x the CPU time"), format!("{most}x"), ratio <= most)
            }
            Target::Beyond(most) => {
                let extra = median(&|ours, baseline| time(ours) - time(baseline));
                (format!("{:+.0} ms", extra * 1000.0), format!("+{:.0} ms", most * 1000.0), extra <= most)
            }
        };
        println!(
            "| {name} | {:.3} s | {:.3} s | {result} | {goal}{} | {:.0}, {:.0} |",
            median(&|ours, _| time(ours)),
            median(&|_, baseline| time(baseline)),
            if is_met { "" } else { ", missed" },
            median(&|ours, _| ours.megabytes),
            median(&|_, baseline| baseline.megabytes),
        );
    }
}
