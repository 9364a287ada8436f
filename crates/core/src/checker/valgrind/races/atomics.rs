//! Has a build tell our runtime of each operation of `core.atomic`.
//!
//! LDC inlines those even without optimisation, so there is no call that the linker or Valgrind could divert. The
//! compiler is given an edited copy of the toolchain's own source instead.

use crate::base::error::Result;
use crate::base::host::Host;
use crate::checker::overlay::stand_in;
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
