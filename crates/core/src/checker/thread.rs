//! ThreadSanitizer.

use super::sanitizer::{self, Options};
use super::{Destination, Engine, Instrumentation, Launch, Policy, Setup, Subject, Tool, Unit, heap, words};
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

    fn instrument(&self, setup: &Setup, compiler: &Compiler) -> Result<Instrumentation> {
        let mut flags = sanitizer::flags(compiler, "thread");
        if compiler.family == Family::Gdc {
            // Otherwise GDC links Phobos's own, uninstrumented, copies of template instances.
            flags.push("-fall-instantiations".into());
            // It warns that TSan ignores fences, and dub makes warnings errors. Our runtime follows them.
            flags.push("-Wno-tsan".into());
        }
        let proof = Some(compiler.choose("tsan.module_ctor", "__tsan_init", ""));
        let mut added = match setup.subject {
            Subject::BetterC => Instrumentation::default(),
            _ => race_hooks(
                setup,
                compiler,
                &["dubsan/tsan", "dubsan/common/fibers.d", "dubsan/common/room.d"],
            )?,
        };
        added.runtime.extend(["dubsan/thread.d", "dubsan/common/summaries.d"]);
        if compiler.family == Family::Gdc {
            // It reaches them through a `const` pointer, and GCC takes what is `const` for safe.
            added
                .unchecked
                .push("races on variables that a delegate captures, which GDC does not instrument".into());
        }
        Ok(Instrumentation { flags, proof, essentials: vec!["dubsan/tsan/copies.d"], ..added })
    }

    fn launch(&self, setup: &Setup, program: Command, destination: Destination) -> Result<Launch> {
        let halts = matches!(destination, Destination::Debugger);
        // D threads need no join, and a test's child may start threads although its parent had some.
        // A report that our runtime drops must not hide a later race at the same address.
        let required = format!(
            "report_bugs=1 report_thread_leaks=0 die_after_fork=0 suppress_equal_addresses=0 \
             atexit_sleep_ms=0 halt_on_error={}",
            u8::from(halts)
        );
        let options = [Options {
            variable: "TSAN_OPTIONS",
            // A race whose first access has left the history is shown by half, or not at all.
            defaults: "allocator_may_return_null=1 history_size=4",
            required: &required,
        }];
        sanitizer::launch(setup, heap::keeping_enlarged_stacks(program), destination, &options)
    }
}

/// The part of the runtime that every race detector needs with druntime, and this one's own hooks.
pub fn race_hooks(setup: &Setup, compiler: &Compiler, own: &[&'static str]) -> Result<Instrumentation> {
    // See `dubsan/races/tasks.d`. A warning in the toolchain's code is no reason to go without it.
    let flags = words(compiler.choose(&["-O0", "-g", "-wi"][..], &["-O0", "-g", "-w"], &["-g", "-wi"]));
    let parallelism = compiler.source_of(setup.host, "std.parallelism")?;
    Ok(Instrumentation {
        runtime: [&["dubsan/common/forward.d", "dubsan/common/hook.d", "dubsan/races"], own].concat(),
        units: parallelism.map(|source| Unit { sources: vec![source], flags }).into_iter().collect(),
        ..Default::default()
    })
}
