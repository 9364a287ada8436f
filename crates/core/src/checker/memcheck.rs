//! Valgrind's memcheck.

use std::path::Path;

use super::{
    Destination, Engine, Instrumentation, Launch, Policy, Setup, Subject, Tool, address, heap, valgrind,
    words,
};
use crate::error::Result;
use crate::finding::Category;
use crate::process::Command;
use crate::toolchain::Compiler;

pub struct Memcheck;

impl Tool for Memcheck {
    fn policy(&self) -> Policy {
        Policy {
            finds: "use after free, heap overflows, uninitialized values and leaks",
            halts: false,
            slowdown: "20-50x",
            engine: Engine::Valgrind,
            planted: Some((address::USE_AFTER_FREE, Category::Memory)),
        }
    }

    fn instrument(&self, setup: &Setup, _: &Compiler) -> Result<Instrumentation> {
        let own = [
            "dubsan/memcheck.d",
            "dubsan/common/request.d",
            "dubsan/heap/tool/valgrind.d",
            "dubsan/heap/tool/mallocs.d",
        ];
        Ok(Instrumentation { runtime: heap::runtime(setup, &own), ..Default::default() })
    }

    fn launch(&self, setup: &Setup, program: Command, destination: Destination) -> Result<Launch> {
        let is_blind = setup.subject == Subject::Prebuilt && has_collector(Path::new(&program.program));
        let failing = if setup.checking.leaks && !is_blind { "definite,indirect" } else { "none" };
        let mut options =
            vec![format!("--show-leak-kinds={failing}"), format!("--errors-for-leak-kinds={failing}")];
        // Otherwise a read of the element after an array passes if it also covers the array's length.
        options.extend(words(&["--partial-loads-ok=no"]));
        options.extend(setup.checking.track_origins.then(|| "--track-origins=yes".into()));
        let suppressions: &[&str] = match setup.subject {
            Subject::Prebuilt => &["memcheck.supp", "memcheck-prebuilt.supp"],
            _ => &["memcheck.supp"],
        };
        valgrind::launch(setup, program, destination, options, suppressions)
    }

    fn unchecked_in_prebuilt(&self, program: &Path) -> Option<&'static str> {
        has_collector(program)
            .then_some("leaks: druntime unmaps its heap before Valgrind looks for references")
    }
}

/// Whether `program` links druntime, whose exit would make each block that only a GC object holds seem lost.
/// A stripped one still names the shared library, or has the collector's option among its strings.
fn has_collector(program: &Path) -> bool {
    let bytes = std::fs::read(program).unwrap_or_default();
    ["libdruntime", "libphobos", "libgphobos", "libgdruntime", "gcopt"]
        .iter()
        .any(|sign| memchr::memmem::find(&bytes, sign.as_bytes()).is_some())
}
