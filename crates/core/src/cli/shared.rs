//! The options that the three runners share.

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ColorChoice};

use crate::checker::{Checking, Collector};
use crate::config::{self, duration};
use crate::exit::Exit;
use crate::package::Request;
use crate::pipeline::{self, Action, Kind, Options};
use crate::report::terminal::{Format, Terminal, Verbosity};
use crate::run::Scheduling;
use crate::select::{Filter, Partition, Selection};

#[derive(Args, Debug)]
pub struct Shared {
    /// Run only tests whose id or name contains this; an id or FILE:LINE matches exactly
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Arguments for the test binary or program
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
    #[command(flatten)]
    build: Build,
    #[command(flatten)]
    choose: Choose,
    #[command(flatten)]
    how: How,
    #[command(flatten)]
    check: Check,
    #[command(flatten)]
    output: Output,
}

#[derive(Args, Debug)]
#[command(next_help_heading = "What to build")]
struct Build {
    /// The package's folder [default: the nearest one from here upwards]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Check this sub-package; may be repeated
    #[arg(short, long = "package", value_name = "NAME")]
    packages: Vec<String>,
    /// Check the package and all its sub-packages
    #[arg(long, conflicts_with = "packages")]
    workspace: bool,
    /// Check a single-file package
    #[arg(long, value_name = "FILE", conflicts_with_all = ["packages", "workspace"])]
    single: Option<PathBuf>,
    /// The dub configuration
    #[arg(short, long, value_name = "NAME")]
    config: Option<String>,
    /// The dub build type [default: unittest; with --run, debug]
    #[arg(short, long, value_name = "TYPE")]
    build: Option<String>,
    /// The D compiler [default: $DC, dub's setting, or one on PATH that can run the checker]
    #[arg(long, value_name = "DC")]
    compiler: Option<PathBuf>,
    /// The dub program [default: the one on PATH]
    #[arg(long, value_name = "PATH")]
    dub: Option<PathBuf>,
    /// Pass this on to dub; may be repeated
    #[arg(long = "dub-arg", value_name = "ARG", allow_hyphen_values = true)]
    dub_args: Vec<String>,
}

#[derive(Args, Debug)]
#[command(next_help_heading = "What to run")]
struct Choose {
    /// List the tests, and run none
    #[arg(long)]
    list: bool,
    /// Leave out the tests that this filter matches; may be repeated
    #[arg(long = "skip", value_name = "FILTER")]
    skips: Vec<String>,
    /// Run only tests marked @sanitize for this checker
    #[arg(long)]
    marked: bool,
    /// Run only the tests that the changes since REV can reach [default: HEAD]
    #[arg(long, value_name = "REV", num_args = 0..=1, require_equals = true, default_missing_value = "HEAD")]
    changed: Option<String>,
    /// Run the tests that did not pass last time; with no record, all of them
    #[arg(long)]
    rerun_failed: bool,
    /// Run the Kth of N shares of the tests
    #[arg(long, value_name = "K/N")]
    partition: Option<Partition>,
    /// Check the package's program, not its tests
    #[arg(long, conflicts_with_all = ["list", "filters", "skips", "marked", "changed", "rerun_failed", "partition", "workspace", "debug", "repeat"])]
    run: bool,
}

#[derive(Args, Debug)]
#[command(next_help_heading = "How to run")]
struct How {
    /// How many workers run side by side [default: 1; every core when isolating]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Run each test in a process of its own
    #[arg(long)]
    isolate: bool,
    /// Let tests share a process, whatever dub-sanitize.toml says
    #[arg(long, overrides_with = "isolate", hide_short_help = true)]
    no_isolate: bool,
    /// End a test after this long, such as 30s or 5m [default: 300s; ten times that under Valgrind]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// Start no test after the first failure
    #[arg(long)]
    fail_fast: bool,
    /// Run each test N times, or until it fails
    #[arg(long, value_name = "N")]
    repeat: Option<NonZeroU32>,
    /// Run the tests in a random order, which the seed repeats
    #[arg(long, value_name = "SEED", require_equals = true)]
    shuffle: Option<Option<u64>>,
    /// Show what tests print as they print it
    #[arg(long)]
    no_capture: bool,
    /// Run one test under gdb
    #[arg(long, conflicts_with = "list")]
    debug: bool,
}

#[derive(Args, Debug)]
#[command(next_help_heading = "Checking")]
struct Check {
    /// Do not look for leaks
    #[arg(long)]
    no_leaks: bool,
    /// Look for leaks, whatever dub-sanitize.toml says
    #[arg(long, overrides_with = "no_leaks", hide_short_help = true)]
    leaks: bool,
    /// Carry on after a memory error, to collect several from one test
    #[arg(long)]
    recover: bool,
    /// Stop a test at its first memory error, whatever dub-sanitize.toml says
    #[arg(long, overrides_with = "recover", hide_short_help = true)]
    no_recover: bool,
    /// The garbage collector [default: checked]
    #[arg(long, value_name = "GC")]
    gc: Option<Collector>,
    /// A suppression file: ours if its name ends in .toml, or else the tool's own; may be repeated
    #[arg(long, value_name = "FILE")]
    suppressions: Vec<PathBuf>,
    /// Suppress today's findings, by adding them to dub-sanitize.toml
    #[arg(long, conflicts_with_all = ["list", "debug"])]
    accept: bool,
    /// Exit with 69 where the checker would be skipped
    #[arg(long)]
    require: bool,
    /// Exit with 0 even if this compiler can run none of the checkers
    #[arg(long, conflicts_with = "require")]
    allow_skip: bool,
}

#[derive(Args, Debug)]
#[command(next_help_heading = "Output")]
struct Output {
    #[command(flatten)]
    look: Look,
    /// Also write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write a SARIF report
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Show only what went wrong, and the summary
    #[arg(short, long, conflicts_with = "verbose")]
    quiet: bool,
    /// Show every test and every stack frame
    #[arg(short, long)]
    verbose: bool,
}

#[derive(Args, Debug)]
pub struct Look {
    /// With json, standard output holds one document and nothing else
    #[arg(long, value_name = "FORMAT", default_value = "human")]
    format: Format,
    /// When to use colour; auto honours NO_COLOR
    #[arg(long, value_name = "WHEN", default_value = "auto", num_args = 0..=1, default_missing_value = "always")]
    color: ColorChoice,
}

impl Look {
    pub fn terminal(&self, verbosity: Verbosity) -> Terminal {
        Terminal::new(self.format, self.color, verbosity)
    }
}

impl Shared {
    /// Runs `kinds`, once `adjust` has added the command's own options.
    pub fn run(self, kinds: Vec<Kind>, adjust: impl FnOnce(&mut Options)) -> Exit {
        let verbosity = match (self.output.quiet, self.output.verbose) {
            (true, _) => Verbosity::Quiet,
            (_, true) => Verbosity::Verbose,
            _ => Verbosity::Normal,
        };
        let terminal = self.output.look.terminal(verbosity);
        let mut options = self.options(kinds);
        adjust(&mut options);
        pipeline::run(&options, &terminal)
    }

    fn options(self, kinds: Vec<Kind>) -> Options {
        let Self { filters, arguments, build, choose, how, check, output } = self;
        let as_filters = |texts: Vec<String>| texts.iter().map(|text| Filter::from(text.as_str())).collect();
        Options {
            kinds,
            action: match (choose.list, how.debug) {
                (true, _) => Action::List,
                (_, true) => Action::Debug,
                _ => Action::Run,
            },
            request: Request {
                root: build.root,
                packages: build.packages,
                workspace: build.workspace,
                single: build.single,
                config: build.config,
                build_type: build.build,
                dub_args: build.dub_args,
                program: choose.run,
            },
            compiler: build.compiler,
            dub: build.dub,
            binary: None,
            changed: choose.changed,
            flags: config::Options {
                timeout: how.timeout,
                jobs: how.jobs,
                isolate: either(how.isolate, how.no_isolate),
                leaks: either(check.leaks, check.no_leaks),
                recover: either(check.recover, check.no_recover),
                gc: check.gc,
                allow_skip: check.allow_skip.then_some(true),
                // The binary runs in another folder.
                suppressions: check.suppressions.iter().flat_map(std::path::absolute).collect(),
                ..config::Options::default()
            },
            selection: Selection {
                filters: as_filters(filters),
                skips: as_filters(choose.skips),
                marked: choose.marked,
                rerun_failed: choose.rerun_failed,
                partition: choose.partition,
                ..Selection::default()
            },
            scheduling: Scheduling {
                extra_rounds: how.repeat.map_or(0, |rounds| rounds.get() - 1),
                shuffle: how.shuffle.map(|seed| seed.unwrap_or_else(|| fastrand::u32(..).into())),
                stream_output: how.no_capture,
                ..Scheduling::default()
            },
            checking: Checking::default(),
            accept: check.accept,
            fail_fast: how.fail_fast,
            require: check.require,
            junit: output.junit,
            sarif: output.sarif,
            arguments,
        }
    }
}

/// What a pair such as `--leaks` and `--no-leaks` says, of which clap keeps the last.
fn either(yes: bool, no: bool) -> Option<bool> {
    (yes || no).then_some(yes)
}
