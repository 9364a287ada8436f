//! ThreadSanitizer.

use super::sanitizer::{self, Options};
use super::{Destination, Engine, Instrumentation, Launch, Policy, Setup, Tool};
use crate::error::Result;
use crate::finding::Category;
use crate::process::Command;
use crate::toolchain::{Compiler, Family};

pub struct Thread;

/// The accesses are apart in time, since a detector can miss two that coincide.
pub const RACE: &str = "
    auto other = new Thread({ sink++; Thread.sleep(60.msecs); }).start();
    Thread.sleep(20.msecs);
    foreach (_; 0 .. 20) { sink++; Thread.sleep(3.msecs); }
    other.join();";

impl Tool for Thread {
    fn policy(&self) -> Policy {
        Policy {
            finds: "data races and lock-order inversions",
            halts: false,
            slowdown: "5-15x",
            engine: Engine::Sanitizer,
            planted: Some((RACE, Category::Race)),
        }
    }

    fn instrument(&self, _: &Setup, compiler: &Compiler) -> Result<Instrumentation> {
        let mut flags = sanitizer::flags(compiler, "thread");
        if compiler.family == Family::Gdc {
            // Otherwise GDC links Phobos's own, uninstrumented, copies of template instances.
            flags.push("-fall-instantiations".into());
        }
        let proof = Some(compiler.choose("tsan.module_ctor", "__tsan_init", ""));
        Ok(Instrumentation { flags, proof, ..Default::default() })
    }

    fn launch(&self, setup: &Setup, program: Command, destination: Destination) -> Result<Launch> {
        let halts = matches!(destination, Destination::Debugger);
        // D threads need no join.
        let required = format!(
            "report_bugs=1 report_thread_leaks=0 atexit_sleep_ms=0 halt_on_error={}",
            u8::from(halts)
        );
        let options = [Options {
            variable: "TSAN_OPTIONS",
            defaults: "allocator_may_return_null=1",
            required: &required,
        }];
        sanitizer::launch(setup, program, destination, &options)
    }
}
