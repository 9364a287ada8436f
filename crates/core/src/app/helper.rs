//! Each of our binaries also serves as its own helper processes, so that none depends on finding another.

use std::path::Path;
use std::process::ExitCode;

use crate::base::error::Result;
use crate::base::process::guardian;
use crate::stages::build::{c_twins, compiler_wrapper};

/// Does a helper's work if this process was started as one, and returns its exit code.
pub fn serve_as_helper() -> Option<ExitCode> {
    let arguments: Vec<_> = std::env::args_os().collect();
    match &arguments[..] {
        [name, ..] if compiler_wrapper::is_called(Path::new(name)) => {
            Some(exit_code(compiler_wrapper::serve()))
        }
        [name, arguments @ ..] if c_twins::compile::is_called(Path::new(name)) => {
            Some(exit_code(compiler_wrapper::serve_gcc(Path::new(name), arguments)))
        }
        [_, role, scratch] if role == guardian::ROLE => {
            guardian::serve(Path::new(scratch));
            Some(ExitCode::SUCCESS)
        }
        _ => None,
    }
}

fn exit_code(result: Result<ExitCode>) -> ExitCode {
    result.unwrap_or_else(|error| {
        eprintln!("{error}");
        error.exit.into()
    })
}
