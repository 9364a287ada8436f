//! Has a build tell our runtime of each operation of `core.atomic`.
//!
//! LDC inlines those even without optimisation, so there is no call that the linker or Valgrind could divert. The
//! compiler is given an edited copy of the toolchain's own source instead.

use std::fs;

use crate::base::error::{OnPath, Result};
use crate::base::host::Host;
use crate::dlang::toolchain::{Compiler, Family};

const HEAD: &str = include_str!("../../../../dub-templates/runtime/overlay/atomic.d");
const OPERATIONS: [&str; 6] = ["Load", "Store", "Fetch", "Exchange", "CompareExchange", "Fence"];

/// The flags for every compile, or `None` if this toolchain's source is not as we know it.
pub(super) fn observing(host: &Host, compiler: &Compiler) -> Result<Option<Vec<String>>> {
    let mut flags = vec![stand_in(host, compiler, "core.internal.atomic", |source, origin| {
        let (before, after) = source.split_once("module core.internal.atomic;")?;
        let rename =
            |text: String, name| text.replace(&format!("atomic{name}"), &format!("bare_atomic{name}"));
        Some(format!("{HEAD}{origin}{}", OPERATIONS.into_iter().fold(format!("{before}{after}"), rename)))
    })?];
    if compiler.family == Family::Ldc {
        // Its `atomicOp` goes straight to LLVM where it can, and otherwise through the module above.
        flags.push(stand_in(host, compiler, "core.atomic", |source, _| {
            const CHOICE: &str = "enum suitedForLLVMAtomicRmw =";
            let edited = source.replace(CHOICE, &format!("{CHOICE} false &&"));
            (source.contains(CHOICE) || !source.contains("llvm_atomic")).then_some(edited)
        })?);
    }
    Ok(flags.into_iter().collect())
}

/// The flag that puts an edited copy in `module`'s place. `edit` is given its source, and a `#line` directive after
/// which code counts as the toolchain's file.
fn stand_in(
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
