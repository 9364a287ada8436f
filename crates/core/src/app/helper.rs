//! Each of our binaries also serves as its own helper processes, so that none depends on finding another.

use std::path::Path;
use std::process::ExitCode;

use crate::base::process::guardian;
use crate::stages::build::compiler_wrapper;

/// Does a helper's work if this process was started as one, and returns its exit code.
pub fn serve_as_helper() -> Option<ExitCode> {
    let arguments: Vec<_> = std::env::args_os().collect();
    match &arguments[..] {
        [name, ..] if compiler_wrapper::is_called(Path::new(name)) => {
            Some(compiler_wrapper::serve().unwrap_or_else(|error| {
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
