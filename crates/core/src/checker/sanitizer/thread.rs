//! ThreadSanitizer.

use super::Variable;
use crate::base::error::Result;
use crate::base::process::Command;
use crate::checker::{Definition, Destination, Instrumentation, Launch, Setup, phobos, planted};
use crate::dlang::toolchain::{Compiler, Family};
use crate::model::finding::Category;

pub(crate) const DEFINITION: Definition = Definition {
    command: &["dub-sanitize", "thread"],
    finds: "data races and lock-order inversions",
    categories: &[Category::Race, Category::Threading],
    slowdown: "5-15x",
    planted: &[planted::RACE, planted::RACE_ACROSS_COLLECTIONS],
    refusal: |compiler| {
        let reason = "DMD has no sanitizers; use `dub-valgrind helgrind`, or --compiler ldc2";
        (compiler.family == Family::Dmd).then_some(reason)
    },
    instrument,
    launch,
    ..super::BASE
};

fn instrument(setup: &Setup, compiler: &Compiler) -> Result<Instrumentation> {
    let mut added = Instrumentation {
        proof: Some(compiler.choose("tsan.module_ctor", super::GCC_CONSTRUCTOR, "")),
        units: phobos::for_race_detectors(setup, compiler)?,
        c_flags: super::c_flags("thread"),
        ..super::instrument(setup, compiler, "thread")?
    };
    if compiler.family == Family::Gdc {
        // Otherwise an instance of `core.atomic` may come from our uninstrumented `std.parallelism`.
        added.flags.push("-fall-instantiations".into());
        // It warns that TSan ignores fences, and dub makes warnings errors. Our runtime follows them.
        added.flags.push("-Wno-tsan".into());
        // It reaches them through a `const` pointer, and GCC takes what is `const` for safe.
        added
            .unchecked
            .push("races on variables that a delegate captures, which GDC does not instrument".into());
    }
    added.phobos = phobos::checked(setup, &added.flags, phobos::SYNCHRONIZING);
    Ok(added)
}

fn launch(setup: &Setup, program: Command, destination: Destination) -> Result<Launch> {
    let halts = matches!(destination, Destination::Debugger);
    // D threads need no join, and a test's child may start threads although its parent had some.
    // A report that our runtime drops must not hide a later race at the same address.
    let required = format!(
        "report_bugs=1 report_thread_leaks=0 die_after_fork=0 suppress_equal_addresses=0 \
         atexit_sleep_ms=0 halt_on_error={}",
        u8::from(halts)
    );
    let variables = [Variable {
        name: "TSAN_OPTIONS",
        // A race whose first access has left the history is shown by half, or not at all.
        defaults: "allocator_may_return_null=1 history_size=4",
        required: &required,
    }];
    super::launch(setup, program, destination, &variables)
}
