//! `dub-sanitize`, `dub-valgrind` and `dub-isolate`: one pipeline, with different defaults.

use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, ColorChoice, Parser, Subcommand};

use super::Invocation;
use super::shared::Shared;
use crate::caps::ABSENT;
use crate::checker::Checker;
use crate::exit::Exit;
use crate::host::Host;
use crate::init;
use crate::pipeline::{Kind, Options};
use crate::report::terminal::{Format, Terminal, Verbosity};

/// Finds memory errors, leaks and data races in a dub package's unittests
#[derive(Debug, Parser)]
#[command(
    name = "dub-sanitize",
    version,
    args_override_self = true,
    args_conflicts_with_subcommands = true,
    disable_help_subcommand = true,
    after_help = "\
Examples:
  dub-sanitize                       address, then thread
  dub-sanitize thread --repeat 20    hunt a rare race
  dub-sanitize address cart.d:41     one test
  dub-sanitize --changed             the tests that your edits can reach
  dub-sanitize address --accept      fail only on new findings from now on
  dub-sanitize address --run -- in.txt
                                     the package's program"
)]
pub struct DubSanitize {
    /// The sanitizer [default: the kinds in dub-sanitize.toml, or address, then thread]
    #[arg(value_parser = kinds(&Checker::SANITIZERS, true))]
    kind: Option<Kind>,
    #[command(flatten)]
    shared: Shared,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Add san-* build types to the recipe, for use with plain dub
    #[command(after_help = "\
Examples:
  dub-sanitize init                  then: dub test -b san-address
  dub-sanitize init --hook           and check each commit
  dub-sanitize init --workspace --check")]
    Init(init::Args),
}

impl Invocation for DubSanitize {
    fn run(self) -> Exit {
        match self.command {
            Some(Command::Init(args)) => run_init(&args),
            None => self.shared.run(self.kind.into_iter().collect(), |_| {}),
        }
    }
}

fn run_init(args: &init::Args) -> Exit {
    let terminal = Terminal::new(Format::Human, ColorChoice::Auto, Verbosity::Normal);
    let report = Host::open().and_then(|host| init::run(&host, args));
    let report = report.unwrap_or_else(|error| init::Report { lines: vec![], errors: vec![error] });
    report.lines.iter().for_each(|line| terminal.say(&format!("{line}\n")));
    let errors = report.errors.iter().inspect(|error| terminal.error(error));
    errors.fold(Exit::Success, |exit, error| exit.or_worse(error.exit))
}

/// Runs a dub package's unittests under Valgrind, with a verdict for each
#[derive(Debug, Parser)]
#[command(
    name = "dub-valgrind",
    version,
    args_override_self = true,
    after_help = "\
Examples:
  dub-valgrind                       memcheck
  dub-valgrind --track-origins       and where each unset value came from
  dub-valgrind helgrind --compiler dmd
  dub-valgrind --binary ./app        a program that is already built"
)]
pub struct DubValgrind {
    /// The Valgrind tool
    #[arg(value_parser = kinds(&Checker::VALGRIND_TOOLS, false), default_value = "memcheck")]
    tool: Kind,
    #[command(flatten)]
    shared: Shared,
    #[command(flatten)]
    valgrind: Valgrind,
    /// Check this program as it is, with no dub and no build
    #[arg(long, value_name = "PATH", help_heading = "Valgrind")]
    #[arg(conflicts_with_all = ["filters", "list", "debug", "packages", "workspace", "single", "config", "build", "partition", "repeat", "changed"])]
    binary: Option<PathBuf>,
}

#[derive(Args, Debug)]
#[command(next_help_heading = "Valgrind")]
struct Valgrind {
    /// Say where each uninitialized value came from; about twice as slow
    #[arg(long)]
    track_origins: bool,
    /// Pass this on to Valgrind; may be repeated
    #[arg(long = "valgrind-arg", value_name = "ARG", allow_hyphen_values = true, value_parser = valgrind_arg)]
    valgrind_args: Vec<String>,
}

/// With another tool, or none, a run would pass unchecked.
fn valgrind_arg(text: &str) -> Result<String, &'static str> {
    if text.starts_with("--tool") { Err("name the tool before the options") } else { Ok(text.into()) }
}

impl Valgrind {
    fn add_to(self, options: &mut Options) {
        options.flags.track_origins = self.track_origins.then_some(true);
        options.flags.valgrind_args = self.valgrind_args;
    }
}

impl Invocation for DubValgrind {
    fn run(self) -> Exit {
        self.shared.run(vec![self.tool], |options| {
            self.valgrind.add_to(options);
            options.binary = self.binary;
        })
    }
}

/// Runs each of a dub package's unittests in a process of its own
#[derive(Debug, Parser)]
#[command(
    name = "dub-isolate",
    version,
    args_override_self = true,
    after_help = "\
Examples:
  dub-isolate                        every test, on every core
  dub-isolate cart --no-capture      tests with `cart` in their id or name
  dub-isolate --sanitize address
  dub-isolate shop.cart:41 --debug   one test under gdb"
)]
pub struct DubIsolate {
    /// Also check under this sanitizer
    #[arg(long, value_name = "KIND", value_parser = kinds(&Checker::SANITIZERS, true))]
    sanitize: Option<Kind>,
    /// Also check under this Valgrind tool
    #[arg(long = "valgrind", value_name = "TOOL", value_parser = kinds(&Checker::VALGRIND_TOOLS, false), conflicts_with = "sanitize")]
    tool: Option<Kind>,
    #[command(flatten)]
    shared: Shared,
    #[command(flatten)]
    valgrind: Valgrind,
}

impl Invocation for DubIsolate {
    fn run(self) -> Exit {
        self.shared.run(
            vec![self.sanitize.or(self.tool).unwrap_or(Kind::Checker(Checker::None))],
            |options| {
                self.valgrind.add_to(options);
                options.flags.isolate = Some(true);
            },
        )
    }
}

/// Takes the name of one of `checkers`. With `absent_too`, also that of a sanitizer which D cannot have,
/// so that the user is told why.
pub(super) fn kinds(checkers: &[Checker], absent_too: bool) -> impl TypedValueParser<Value = Kind> + use<> {
    let absent = ABSENT.iter().filter(|_| absent_too).map(Kind::Absent);
    let all: Vec<Kind> = checkers.iter().copied().map(Kind::Checker).chain(absent).collect();
    let values = all.iter().map(|kind| PossibleValue::new(kind.name()).hide(matches!(kind, Kind::Absent(_))));
    PossibleValuesParser::new(values.collect::<Vec<_>>())
        .map(move |name| *all.iter().find(|kind| kind.name() == name).expect("clap has checked the name"))
}
