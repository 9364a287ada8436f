//! LeakSanitizer on its own.

use super::sanitizer::{self, Options};
use super::{Destination, Engine, Instrumentation, Launch, Policy, Setup, Tool};
use crate::error::Result;
use crate::finding::Category;
use crate::process::Command;
use crate::toolchain::Compiler;

pub struct Leak;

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

    fn instrument(&self, _: &Setup, compiler: &Compiler) -> Result<Instrumentation> {
        Ok(Instrumentation { flags: sanitizer::flags(compiler, "leak"), ..Default::default() })
    }

    fn launch(&self, setup: &Setup, program: Command, destination: Destination) -> Result<Launch> {
        let options = [Options {
            variable: "LSAN_OPTIONS",
            defaults: "allocator_may_return_null=1",
            required: "detect_leaks=1",
        }];
        sanitizer::launch(setup, program, destination, &options)
    }
}
