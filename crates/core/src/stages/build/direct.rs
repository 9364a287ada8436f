//! Builds one module of our own into a test binary, with no dub.

use super::{Purpose, Runtime, flags};
use crate::base::error::{Error, Result};
use crate::base::files::write_file;
use crate::base::host::Host;
use crate::base::process::Command;

/// Returns the command that runs the binary.
pub(crate) fn build_module(host: &Host, runtime: &Runtime, name: &str, source: &str) -> Result<Command> {
    let (compiler, added, folder) = (&runtime.compiler, &runtime.instrumentation, host.new_folder(name)?);
    let (file, program) = (folder.join(name).with_extension("d"), folder.join(name));
    write_file(&file, source)?;
    let command =
        compiler.command().in_folder(&folder).arg(compiler.choose("-unittest", "-funittest", "-unittest"));
    let command =
        command.args(flags::required(compiler, false, Purpose::Checking)).args(&added.flags).arg(&file);
    let command = command.args(&runtime.objects).args(&added.link_flags).arg(compiler.output_flag(&program));
    let output = host.supervisor.capture(&command)?;
    if !output.status.success() {
        return Err(Error::unavailable("a small test program does not build")
            .with_detail(output.text())
            .with_command(command));
    }
    Ok(Command::new(program).in_folder(folder))
}
