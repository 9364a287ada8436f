//! LeakSanitizer on its own.

use super::sanitizer::{self, Options};
use super::{Destination, Engine, Instrumentation, Launch, Policy, Setup, Tool, heap, words};
use crate::error::{Error, Result};
use crate::finding::Category;
use crate::process::Command;
use crate::toolchain::{Compiler, Family};

pub struct Leak;

/// GCC's LeakSanitizer fails a check of its own in a D program. The one inside ASan does not.
const ONLY_ASANS_ALLOCATOR: [&str; 4] = [
    "--param=asan-globals=0",
    "--param=asan-stack=0",
    "--param=asan-instrument-reads=0",
    "--param=asan-instrument-writes=0",
];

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
        let flags = match compiler.family {
            Family::Gdc => [sanitizer::flags(compiler, "address"), words(&ONLY_ASANS_ALLOCATOR)].concat(),
            _ => sanitizer::flags(compiler, "leak"),
        };
        Ok(Instrumentation { flags, runtime: heap::runtime(setup, &["dubsan/leak.d"]), ..Default::default() })
    }

    fn launch(&self, setup: &Setup, program: Command, destination: Destination) -> Result<Launch> {
        let options = ["LSAN_OPTIONS", "ASAN_OPTIONS"].map(|variable| Options {
            variable,
            defaults: "allocator_may_return_null=1",
            required: "detect_leaks=1",
        });
        sanitizer::launch(setup, program, destination, &options)
    }
}
