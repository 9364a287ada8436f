//! Turns the core's table of options into clap's arguments, and what clap has matched into `Options`.

use std::ffi::OsString;

use clap::builder::{OsStringValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use dub_sanitize_core::{Audience, Declaration, Options, Shape};

/// The declared options of a command, which are those for audiences up to `AUDIENCE`.
#[derive(Debug)]
pub struct Declared<const AUDIENCE: u8>(pub Options);

impl<const AUDIENCE: u8> Declared<AUDIENCE> {
    fn declarations() -> impl Iterator<Item = &'static Declaration> {
        Options::declarations().iter().filter(|declaration| declaration.audience as u8 <= AUDIENCE)
    }
}

pub const ALL: u8 = Audience::All as u8;
pub const VALGRIND_USERS: u8 = Audience::ValgrindUsers as u8;
pub const DUB_VALGRIND: u8 = Audience::DubValgrind as u8;

impl<const AUDIENCE: u8> Args for Declared<AUDIENCE> {
    fn augment_args(command: Command) -> Command {
        let filters = Arg::new("filters")
            .value_name("FILTER")
            .action(ArgAction::Append)
            .help("Run only tests whose id or name contains this; an id or FILE:LINE matches exactly");
        let arguments = Arg::new("arguments")
            .value_name("ARGS")
            .last(true)
            .action(ArgAction::Append)
            .value_parser(OsStringValueParser::new())
            .help("Arguments for the test binary or program");
        command.args([filters, arguments]).args(Self::declarations().flat_map(arguments_for))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const AUDIENCE: u8> FromArgMatches for Declared<AUDIENCE> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut options = Options::default();
        options.operands.filters = matches.get_many("filters").into_iter().flatten().cloned().collect();
        options.operands.arguments = matches.get_many("arguments").into_iter().flatten().cloned().collect();
        for declaration in Self::declarations() {
            for text in texts_for(declaration, matches) {
                declaration.set(&mut options, &text).expect("clap has checked the value");
            }
        }
        Ok(Self(options))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

/// An option's flag, and its `--no-` flag if it has one.
fn arguments_for(declaration: &'static Declaration) -> Vec<Arg> {
    let Declaration { name, section, negation, is_on_by_default, .. } = *declaration;
    let flag =
        Arg::new(name).long(name).short(declaration.short).help(declaration.help).help_heading(section);
    let flag = flag.conflicts_with_all(declaration.conflicts);
    if declaration.shape() != Shape::Switch {
        return vec![with_value(flag, declaration)];
    }
    let flag = flag.action(ArgAction::SetTrue);
    let Some(help) = negation else { return vec![flag] };
    // Of the two, the short help shows only the one that departs from the default.
    let opposite = Arg::new(format!("no-{name}")).long(format!("no-{name}")).help(help).help_heading(section);
    let opposite =
        opposite.action(ArgAction::SetTrue).overrides_with(name).hide_short_help(!is_on_by_default);
    vec![flag.hide_short_help(is_on_by_default), opposite]
}

fn with_value(flag: Arg, declaration: &'static Declaration) -> Arg {
    let action = if declaration.shape() == Shape::List { ArgAction::Append } else { ArgAction::Set };
    let mut flag =
        flag.action(action).value_name(declaration.value_name).allow_hyphen_values(declaration.takes_flags);
    if let Some(value) = declaration.implied_value {
        flag = flag.num_args(0..=1).require_equals(true).default_missing_value(value);
    }
    if matches!(declaration.value_name, "FILE" | "DIR" | "PATH") {
        flag = flag.value_hint(clap::ValueHint::AnyPath);
    }
    let choices: Vec<_> =
        declaration.choices().into_iter().map(|(word, help)| PossibleValue::new(word).help(help)).collect();
    if !choices.is_empty() {
        return flag.value_parser(PossibleValuesParser::new(choices).map(OsString::from));
    }
    let check = move |text: OsString| declaration.set(&mut Options::default(), &text).map(|()| text);
    flag.value_parser(OsStringValueParser::new().try_map(check))
}

fn texts_for(declaration: &Declaration, matches: &ArgMatches) -> Vec<OsString> {
    let name = declaration.name;
    if declaration.shape() != Shape::Switch {
        matches.get_many(name).into_iter().flatten().cloned().collect()
    } else if matches.get_flag(name) {
        vec!["true".into()]
    } else if declaration.negation.is_some() && matches.get_flag(&format!("no-{name}")) {
        vec!["false".into()]
    } else {
        vec![]
    }
}
