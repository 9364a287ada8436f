//! `dub-sanitize`, `dub-valgrind` and `dub-isolate`: one pipeline, with different defaults.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Parser, Subcommand};
use dub_sanitize_core::{Exit, Kind, Options, run_tests};

use super::Invocation;
use super::declared::{ALL, DUB_VALGRIND, Declared, VALGRIND_USERS};
use super::init::Init;
use super::look::RunOutput;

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
  dub-sanitize --programs 'tests/*.d'
                                     single-file programs too, as tests
  dub-sanitize address --run -- in.txt
                                     the package's program"
)]
pub struct DubSanitize {
    /// The sanitizer [default: the kinds in dub-sanitize.toml, or address, then thread]
    #[arg(value_parser = kinds(Kind::sanitizers()))]
    kind: Option<Kind>,
    #[command(flatten)]
    options: Declared<ALL>,
    #[command(flatten)]
    output: RunOutput,
    #[command(subcommand)]
    command: Option<SanitizeCommand>,
}

#[derive(Debug, Subcommand)]
enum SanitizeCommand {
    /// Add san-* build types to the recipe, for use with plain dub
    #[command(after_help = "\
Examples:
  dub-sanitize init                  then: dub test -b san-address
  dub-sanitize init --hook           check each commit, and leave the recipe alone
  dub-sanitize init --workspace --check")]
    Init(Init),
}

impl Invocation for DubSanitize {
    fn run(self) -> Exit {
        match self.command {
            Some(SanitizeCommand::Init(init)) => init.run(),
            None => run(self.options.0, self.kind, &self.output),
        }
    }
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
    #[arg(value_parser = kinds(Kind::valgrind_tools()), default_value = "memcheck")]
    tool: Kind,
    #[command(flatten)]
    options: Declared<DUB_VALGRIND>,
    #[command(flatten)]
    output: RunOutput,
}

impl Invocation for DubValgrind {
    fn run(self) -> Exit {
        run(self.options.0, Some(self.tool), &self.output)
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
    #[arg(long, value_name = "KIND", value_parser = kinds(Kind::sanitizers()))]
    sanitize: Option<Kind>,
    /// Also check under this Valgrind tool
    #[arg(long = "valgrind", value_name = "TOOL", value_parser = kinds(Kind::valgrind_tools()), conflicts_with = "sanitize")]
    tool: Option<Kind>,
    #[command(flatten)]
    options: Declared<VALGRIND_USERS>,
    #[command(flatten)]
    output: RunOutput,
}

impl Invocation for DubIsolate {
    fn run(self) -> Exit {
        let kind = self.sanitize.or(self.tool).unwrap_or(Kind::NO_CHECKER);
        run(self.options.0.isolating(), Some(kind), &self.output)
    }
}

fn run(mut options: Options, kind: Option<Kind>, output: &RunOutput) -> Exit {
    options.operands.kinds.extend(kind);
    run_tests(&options, &output.terminal())
}

/// Takes the name of one of `all`. The help leaves out the sanitizers that D cannot have, which are taken only
/// so that the user is told why.
pub(crate) fn kinds(all: Vec<Kind>) -> impl TypedValueParser<Value = Kind> {
    let values =
        all.iter().map(|kind| PossibleValue::new(kind.name()).hide(matches!(kind, Kind::Unsupported(_))));
    PossibleValuesParser::new(values.collect::<Vec<_>>())
        .map(move |name| *all.iter().find(|kind| kind.name() == name).expect("clap has checked the name"))
}
