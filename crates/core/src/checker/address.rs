//! AddressSanitizer, with leak checking.

use std::path::PathBuf;

use super::sanitizer::{self, Options};
use super::{Destination, Engine, Instrumentation, Launch, Policy, Setup, Tool, heap, words};
use crate::error::Result;
use crate::finding::Category;
use crate::host::{Host, write_file};
use crate::process::Command;
use crate::toolchain::{Compiler, Family};

pub struct Address;

pub const USE_AFTER_FREE: &str = "auto p = cast(int*) malloc(4); free(p); sink = *p;";

/// Templates of the standard library that reach outside an array on purpose: `toUTFz` looks for a terminator
/// after a string, and druntime keeps an array's length beyond its data.
const EXEMPT: &str = "fun:_D3std3utf__T10toUTFzImpl*\nfun:_D4core8internal5array5utils*\n";

impl Tool for Address {
    fn policy(&self) -> Policy {
        Policy {
            finds: "use after free, overflows, use after return and leaks",
            halts: true,
            slowdown: "2-3x",
            engine: Engine::Sanitizer,
            planted: Some((USE_AFTER_FREE, Category::Memory)),
        }
    }

    fn instrument(&self, setup: &Setup, compiler: &Compiler) -> Result<Instrumentation> {
        let mut added = Instrumentation {
            flags: sanitizer::flags(compiler, "address"),
            proof: Some(compiler.choose("asan.module_ctor", "__asan_init", "")),
            runtime: heap::runtime(setup, &["dubsan/address.d", "dubsan/heap/tool/asan.d"]),
            ..Default::default()
        };
        if compiler.family == Family::Gdc {
            // Red zones between globals break the array of ModuleInfo pointers that druntime walks.
            added.flags.extend(words(&["--param=asan-globals=0"]));
            added.unchecked.push("overflows of global variables, which GDC cannot instrument".into());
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
        Ok(added)
    }

    fn launch(&self, setup: &Setup, program: Command, destination: Destination) -> Result<Launch> {
        let required = format!(
            "detect_stack_use_after_return=1 uar_noreserve=1 halt_on_error={} detect_leaks={}",
            u8::from(!setup.checking.recover),
            u8::from(setup.checking.leaks)
        );
        let options = [
            Options {
                variable: "ASAN_OPTIONS",
                defaults: "allocator_may_return_null=1",
                required: &required,
            },
            Options {
                variable: "LSAN_OPTIONS",
                defaults: "",
                required: &format!("detect_leaks={}", u8::from(setup.checking.leaks)),
            },
        ];
        sanitizer::launch(setup, heap::keeping_enlarged_stacks(program), destination, &options)
    }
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
