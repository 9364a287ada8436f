//! `dub-sancaps`: tries every checker, and says what came of each.

use std::path::Path;

use crate::app::options::Kind;
use crate::app::probe::table::{CapabilityTable, Row, RowStatus};
use crate::base::error::{Error, Result};
use crate::base::exit::Exit;
use crate::base::host::Host;
use crate::base::sync::side_by_side;
use crate::checker::{Collector, UNSUPPORTED};
use crate::dlang::toolchain::{self, Dub};
use crate::model::checker::Checker;
use crate::report::json;
use crate::report::terminal::{Format, Terminal};

/// Fails unless each of the `required` kinds works.
pub fn show_capabilities(compiler: Option<&Path>, required: &[Kind], terminal: &Terminal) -> Exit {
    terminal.begin("planting defects", None);
    let (rows, mut errors) = match rows(compiler) {
        Ok(rows) => (rows, vec![]),
        Err(error) => (vec![], vec![error]),
    };
    terminal.end();
    for row in rows.iter().filter(|row| row.status != RowStatus::Works) {
        if required.iter().any(|kind| kind.name() == row.name) {
            let reason = row.reason.as_deref().unwrap_or_default();
            errors.push(Error::unavailable(format!("{} is required: {reason}", row.name)));
        }
    }

    let exit = errors.iter().fold(Exit::Success, |exit, error| exit.or_worse(error.exit));
    let document = CapabilityTable {
        exit_code: exit.code(),
        errors: errors.iter().map(json::in_full).collect(),
        ..CapabilityTable::new(rows)
    };
    match terminal.format {
        Format::Human => terminal.say(&document.draw(terminal.style)),
        Format::Json => terminal.write(|out| json::write_document(&document, out)),
    }
    errors.extend(terminal.failure());
    terminal.conclude(&errors)
}

fn rows(named: Option<&Path>) -> Result<Vec<Row>> {
    let (host, dub) = (&Host::open()?, Dub::find(None).ok());
    let compilers = || toolchain::compilers(host, named, dub.as_ref(), Path::new("."));
    let row = |checker| {
        let (compiler, found) = super::choose(host, compilers()?, checker, Collector::Checked)?;
        Ok(Row::of(checker, &compiler, found))
    };
    let every_checker = Checker::all();
    let mut rows = side_by_side(every_checker, row).into_iter().collect::<Result<Vec<_>>>()?;
    if let Some(compiler) = compilers()?.flatten().next() {
        for unsupported in &UNSUPPORTED {
            rows.push(Row::of_unsupported(unsupported, unsupported.reason(host, &compiler)?));
        }
    }
    Ok(rows)
}
