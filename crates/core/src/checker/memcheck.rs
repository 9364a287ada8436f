//! Valgrind's memcheck.

use std::ffi::OsStr;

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
        let failing = if setup.checking.leaks { "definite,indirect" } else { "none" };
        let mut options =
            vec![format!("--show-leak-kinds={failing}"), format!("--errors-for-leak-kinds={failing}")];
        // Otherwise a read of the element after an array passes if it also covers the array's length.
        options.extend(words(&["--partial-loads-ok=no"]));
        options.extend(setup.checking.track_origins.then(|| "--track-origins=yes".into()));
        let suppressions: &[&str] = match setup.subject {
            Subject::Prebuilt => &["memcheck.supp", "memcheck-prebuilt.supp"],
            _ => &["memcheck.supp"],
        };
        valgrind::launch(setup, without_stack_cache(program), destination, options, suppressions)
    }
}

/// glibc keeps the stacks of finished threads for reuse. What their thread-local data held would count as lost
/// only in whichever test starts a thread next.
fn without_stack_cache(program: Command) -> Command {
    const VARIABLE: &str = "GLIBC_TUNABLES";
    let users = program.env.get(OsStr::new(VARIABLE)).map(|value| format!("{}:", value.to_string_lossy()));
    program.env(VARIABLE, format!("{}glibc.pthread.stack_cache_size=0", users.unwrap_or_default()))
}
