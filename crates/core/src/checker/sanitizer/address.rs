//! AddressSanitizer, with leak checking.

use std::path::PathBuf;

use super::{Variable, allocators};
use crate::base::error::Result;
use crate::base::files::write_file;
use crate::base::host::Host;
use crate::base::process::Command;
use crate::checker::{
    Definition, Destination, Instrumentation, Launch, Setup, Subject, phobos, planted, words,
};
use crate::dlang::toolchain::{Compiler, Family};
use crate::model::finding::Category;

/// Functions of the standard library that must not be instrumented. `toUTFz` looks for a terminator after a string,
/// and druntime keeps an array's length beyond its data. `unpredictableSeed` spells an instruction in bytes, so the
/// compiler does not know that it overwrites the register through which ASan reaches the locals.
const EXEMPT: &str = "\
fun:_D3std3utf__T10toUTFzImpl*
fun:_D4core8internal5array5utils*
fun:_D3std6random*17unpredictableSeed*
";

pub(crate) const DEFINITION: Definition = Definition {
    command: &["dub-sanitize", "address"],
    finds: "use after free, overflows, use after return and leaks",
    categories: &[Category::Memory, Category::Leak],
    halts: true,
    slowdown: "2-3x",
    planted: &[planted::USE_AFTER_FREE, planted::USE_AFTER_GC_FREE],
    instrument,
    launch,
    ..super::BASE
};

fn instrument(setup: &Setup, compiler: &Compiler) -> Result<Instrumentation> {
    let mut added = Instrumentation {
        proof: Some(compiler.choose("asan.module_ctor", super::GCC_CONSTRUCTOR, "")),
        pads_thread_locals: true,
        c_flags: super::c_flags("address"),
        ..super::instrument(setup, compiler, "address")?
    };
    if compiler.family == Family::Gdc {
        // Red zones between globals break the array of ModuleInfo pointers that druntime walks.
        added.flags.extend(words(&["--param=asan-globals=0"]));
        // Only a variable in a section of its own can be padded. LDC does this by default.
        added.flags.push("-fdata-sections".into());
        added
            .unchecked
            .push("overflows of `shared` and `__gshared` globals, which GDC cannot instrument".into());
    } else {
        added.flags.push(format!("-fsanitize-blacklist={}", exemptions(setup.host)?.display()));
    }
    if setup.checking.recover {
        const RECOVER: &str = "-fsanitize-recover=address";
        match compiler.accepts(setup.host, RECOVER)? {
            true => added.flags.push(RECOVER.into()),
            false => added
                .unchecked
                .push(format!("what follows a test's first finding: {} cannot --recover", compiler)),
        }
    }
    added.phobos = phobos::checked(setup, &added.flags, &[]);
    // Without druntime, only LSan traces references, and it does not follow those in a poisoned free list.
    if setup.subject == Subject::Druntime {
        allocators::mark_up(setup.host, compiler, &mut added)?;
    }
    Ok(added)
}

fn launch(setup: &Setup, program: Command, destination: Destination) -> Result<Launch> {
    let required = format!(
        "detect_stack_use_after_return=1 uar_noreserve=1 halt_on_error={} detect_leaks={}",
        u8::from(!setup.checking.recover),
        u8::from(setup.checking.leaks)
    );
    let variables = [
        Variable { name: "ASAN_OPTIONS", defaults: "allocator_may_return_null=1", required: &required },
        Variable {
            name: "LSAN_OPTIONS",
            defaults: "",
            required: &format!("detect_leaks={}", u8::from(setup.checking.leaks)),
        },
    ];
    super::launch(setup, program, destination, &variables)
}

/// A file that holds `EXEMPT`. Its path is part of the build's identity, so it lives in the cache if it can.
fn exemptions(host: &Host) -> Result<PathBuf> {
    host.cache.file_holding(EXEMPT).map_or_else(
        || {
            let passing = host.new_folder("address")?.join("exempt.txt");
            write_file(&passing, EXEMPT).map(|()| passing)
        },
        Ok,
    )
}
