//! The four command lines. A binary's `main` is one call of [`main`].

mod caps;
mod runners;
mod shared;

use std::path::Path;
use std::process::ExitCode;

pub use caps::DubSancaps;
pub use runners::{DubIsolate, DubSanitize, DubValgrind};

use crate::build::stand_in;
use crate::exit::Exit;
use crate::process::guardian;

/// A parsed command line, ready to be carried out.
pub trait Invocation: clap::Parser {
    fn run(self) -> Exit;
}

/// Each binary also serves as its own helpers, so that none depends on finding another.
pub fn main<T: Invocation>() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    match &arguments[..] {
        [name, ..] if stand_in::is_called(Path::new(name)) => stand_in::serve().unwrap_or_else(|error| {
            eprintln!("{error}");
            error.exit.into()
        }),
        [_, role, scratch] if role == guardian::ROLE => {
            guardian::serve(Path::new(scratch));
            ExitCode::SUCCESS
        }
        _ => std::panic::catch_unwind(|| T::parse_from(arguments).run()).unwrap_or(Exit::Internal).into(),
    }
}
