//! Valgrind's memcheck.

use super::{Destination, Engine, Instrumentation, Launch, Policy, Setup, Tool, address, valgrind, words};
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

    fn instrument(&self, _: &Setup, _: &Compiler) -> Result<Instrumentation> {
        Ok(Instrumentation::default())
    }

    fn launch(&self, setup: &Setup, program: Command, destination: Destination) -> Result<Launch> {
        let mut options =
            words(&["--show-leak-kinds=definite,indirect", "--errors-for-leak-kinds=definite,indirect"]);
        options.extend(setup.checking.track_origins.then(|| "--track-origins=yes".into()));
        valgrind::launch(setup, program, destination, options, &[])
    }
}
