//! LeakSanitizer, with no other check.
//!
//! It is the one inside ASan. The one that stands alone cannot be told about fibers, and passes over every block
//! that one allocates. With compiler-rt 14 to 18 it cannot start, and GCC's fails a check of its own under GDC.

use super::Variable;
use crate::base::error::{Error, Result};
use crate::base::process::Command;
use crate::checker::{Definition, Destination, Instrumentation, Launch, Setup, planted};
use crate::dlang::toolchain::Compiler;
use crate::model::finding::Category;

/// The instrumentation that is turned off, which leaves only ASan's allocator. LLVM and GCC share these names.
const UNINSTRUMENTED: [&str; 4] = ["globals", "stack", "instrument-reads", "instrument-writes"];

/// Likewise for the checks inside ASan's own library.
const ONLY_LEAKS: &str = "detect_leaks=1 detect_stack_use_after_return=0 poison_heap=0 replace_intrin=0 replace_str=0 \
     intercept_strlen=0 intercept_strchr=0 intercept_strndup=0";

pub(crate) const DEFINITION: Definition = Definition {
    command: &["dub-sanitize", "leak"],
    finds: "memory that is never freed",
    categories: &[Category::Leak],
    slowdown: "1-1.5x",
    planted: &[planted::LEAK, planted::LEAK_BEHIND_A_RANGE],
    instrument,
    launch,
    ..super::BASE
};

fn instrument(setup: &Setup, compiler: &Compiler) -> Result<Instrumentation> {
    if !setup.checking.leaks {
        return Err(Error::usage("with leaks turned off, `leak` would check nothing")
            .with_help("add --leaks, or leave --no-leaks out"));
    }
    let mut added = super::instrument(setup, compiler, "address")?;
    let prefix = compiler.choose("--asan", "--param=asan", "");
    added.flags.extend(UNINSTRUMENTED.map(|what| format!("{prefix}-{what}=0")));
    Ok(added)
}

fn launch(setup: &Setup, program: Command, destination: Destination) -> Result<Launch> {
    let variables = [
        Variable {
            name: "ASAN_OPTIONS",
            defaults: "allocator_may_return_null=1 quarantine_size_mb=16",
            required: ONLY_LEAKS,
        },
        Variable { name: "LSAN_OPTIONS", defaults: "", required: "detect_leaks=1" },
    ];
    super::launch(setup, program, destination, &variables)
}
