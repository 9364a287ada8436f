//! Each of our binaries also serves as its own helper processes, so that none depends on finding another.

use std::path::Path;
use std::process::ExitCode;

use crate::build::stand_in;
use crate::process::guardian;

/// Does a helper's work if this process was started as one, and returns its exit code.
pub fn serve_as_helper() -> Option<ExitCode> {
    let arguments: Vec<_> = std::env::args_os().collect();
    match &arguments[..] {
        [name, ..] if stand_in::is_called(Path::new(name)) => {
            Some(stand_in::serve().unwrap_or_else(|error| {
                eprintln!("{error}");
                error.exit.into()
            }))
        }
        [_, role, scratch] if role == guardian::ROLE => {
            guardian::serve(Path::new(scratch));
            Some(ExitCode::SUCCESS)
        }
        _ => None,
    }
}
