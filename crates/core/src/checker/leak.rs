//! LeakSanitizer, with no other check.
//!
//! It is the one inside ASan. The one that stands alone cannot be told about fibers, and passes over every block
//! that one allocates. With compiler-rt 14 to 18 it cannot start, and GCC's fails a check of its own under GDC.

use super::sanitizer::{self, Options};
use super::{Destination, Engine, Instrumentation, Launch, Policy, Setup, Tool, heap};
use crate::error::{Error, Result};
use crate::finding::Category;
use crate::process::Command;
use crate::toolchain::Compiler;

pub struct Leak;

/// The instrumentation that is turned off, which leaves only ASan's allocator. LLVM and GCC share these names.
const UNINSTRUMENTED: [&str; 4] = ["globals", "stack", "instrument-reads", "instrument-writes"];

/// Likewise for the checks inside ASan's own library.
const ONLY_LEAKS: &str =
    "detect_leaks=1 detect_stack_use_after_return=0 poison_heap=0 replace_intrin=0 replace_str=0";

impl Tool for Leak {
    fn policy(&self) -> Policy {
        Policy {
            finds: "memory that is never freed",
            halts: false,
            slowdown: "1-1.5x",
            engine: Engine::Sanitizer,
            planted: Some(("foreach (_; 0 .. 20) sink = malloc(40) !is null;", Category::Leak)),
        }
    }

    fn instrument(&self, setup: &Setup, compiler: &Compiler) -> Result<Instrumentation> {
        if !setup.checking.leaks {
            return Err(Error::usage("with leaks turned off, `leak` would check nothing")
                .with_help("add --leaks, or leave --no-leaks out"));
        }
        let mut flags = sanitizer::flags(compiler, "address");
        let prefix = compiler.choose("--asan", "--param=asan", "");
        flags.extend(UNINSTRUMENTED.map(|what| format!("{prefix}-{what}=0")));
        Ok(Instrumentation { flags, runtime: heap::runtime(setup, &["dubsan/leak.d"]), ..Default::default() })
    }

    fn launch(&self, setup: &Setup, program: Command, destination: Destination) -> Result<Launch> {
        let options = [
            Options {
                variable: "ASAN_OPTIONS",
                defaults: "allocator_may_return_null=1 quarantine_size_mb=16",
                required: ONLY_LEAKS,
            },
            Options { variable: "LSAN_OPTIONS", defaults: "", required: "detect_leaks=1" },
        ];
        sanitizer::launch(setup, heap::keeping_enlarged_stacks(program), destination, &options)
    }
}
