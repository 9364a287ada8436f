//! `dub-sancaps`.

use std::path::{Path, PathBuf};

use clap::Parser;

use super::Invocation;
use super::runners::kinds;
use super::shared::Look;
use crate::caps::{self, ABSENT};
use crate::checker::Checker;
use crate::error::{Error, Result};
use crate::exit::Exit;
use crate::host::Host;
use crate::pipeline::Kind;
use crate::report::caps::{Document, Row, State};
use crate::report::json;
use crate::report::terminal::{Format, Verbosity};
use crate::toolchain::{self, Dub};

/// Says which checkers work here, by planting a defect for each
#[derive(Debug, Parser)]
#[command(
    name = "dub-sancaps",
    version,
    after_help = "\
Examples:
  dub-sancaps
  dub-sancaps --compiler gdc --format json
  dub-sancaps --require thread       fail a CI job early"
)]
pub struct DubSancaps {
    /// Exit with 69 unless this checker works; may be repeated
    #[arg(long, value_name = "CHECKER", value_parser = kinds(&every_checker(), true))]
    require: Vec<Kind>,
    /// The D compiler [default: $DC, dub's setting, or one on PATH that can run each checker]
    #[arg(long, value_name = "DC")]
    compiler: Option<PathBuf>,
    #[command(flatten)]
    look: Look,
}

impl Invocation for DubSancaps {
    fn run(self) -> Exit {
        let terminal = self.look.terminal(Verbosity::Normal);
        terminal.begin("planting defects", None);
        let (rows, mut errors) =
            self.rows().map_or_else(|error| (vec![], vec![error]), |rows| (rows, vec![]));
        terminal.end();
        let unmet = rows.iter().filter(|row| {
            row.status != State::Works && self.require.iter().any(|kind| kind.name() == row.name)
        });
        errors.extend(unmet.map(|row| {
            Error::unavailable(format!(
                "{} is required: {}",
                row.name,
                row.reason.as_deref().unwrap_or_default()
            ))
        }));

        let exit = errors.iter().fold(Exit::Success, |exit, error| exit.or_worse(error.exit));
        let document = Document {
            exit_code: exit.code(),
            errors: errors.iter().map(json::in_full).collect(),
            ..Document::new(rows)
        };
        match terminal.format {
            Format::Human => terminal.say(&document.draw(terminal.style)),
            Format::Json => terminal.write(|out| json::write_document(&document, out)),
        }
        errors.extend(terminal.failure());
        errors
            .iter()
            .inspect(|error| terminal.error(error))
            .fold(exit, |exit, error| exit.or_worse(error.exit))
    }
}

impl DubSancaps {
    fn rows(&self) -> Result<Vec<Row>> {
        let (host, dub) = (&Host::open()?, Dub::find(None).ok());
        let compilers = || toolchain::compilers(host, self.compiler.as_deref(), dub.as_ref(), Path::new("."));
        let row = |checker| {
            caps::choose(host, compilers()?, checker)
                .map(|(compiler, found)| Row::of(checker, &compiler, found))
        };
        let mut rows =
            crate::sync::side_by_side(every_checker(), row).into_iter().collect::<Result<Vec<_>>>()?;
        if let Some(compiler) = compilers()?.flatten().next() {
            for absent in &ABSENT {
                rows.push(Row::of_absent(absent, absent.reason(host, &compiler)?));
            }
        }
        Ok(rows)
    }
}

fn every_checker() -> Vec<Checker> {
    [Checker::SANITIZERS, Checker::VALGRIND_TOOLS].concat()
}
