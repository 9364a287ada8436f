//! Gives the compiler an edited copy of one of the toolchain's own modules. That is the only way into a template, or
//! into a function that is always inlined.

use std::fs;

use crate::base::error::{OnPath, Result};
use crate::base::host::Host;
use crate::dlang::toolchain::Compiler;

/// The flag that puts an edited copy in `module`'s place. `edit` is given its source, and a `#line` directive after
/// which code counts as the toolchain's file.
pub(super) fn stand_in(
    host: &Host,
    compiler: &Compiler,
    module: &str,
    edit: impl FnOnce(&str, &str) -> Option<String>,
) -> Result<Option<String>> {
    let Some(path) = compiler.source_of(host, module)? else { return Ok(None) };
    let origin = format!("#line 1 \"{}\"\n", path.display());
    let edited = edit(&fs::read_to_string(&path).on("read", &path)?, &origin);
    let Some(text) = edited.and_then(|edited| host.cache.file_holding(&(origin + &edited))) else {
        return Ok(None);
    };
    let (option, file) = (compiler.choose("-mv", "-fmodule-file", "-mv"), text.with_extension("d"));
    let is_linked = fs::hard_link(&text, &file).is_ok() || file.exists();
    Ok(is_linked.then(|| format!("{option}={module}={}", file.display())))
}
