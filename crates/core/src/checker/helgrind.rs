//! Valgrind's two race detectors, helgrind and DRD.

use super::{Destination, Engine, Instrumentation, Launch, Policy, Setup, Subject, Tool, thread, valgrind};
use crate::error::Result;
use crate::finding::Category;
use crate::process::Command;
use crate::toolchain::Compiler;

pub struct RaceDetector {
    finds: &'static str,
}

pub static HELGRIND: RaceDetector =
    RaceDetector { finds: "data races, lock-order inversions and pthread misuse" };
pub static DRD: RaceDetector = RaceDetector { finds: "data races and pthread misuse" };

impl Tool for RaceDetector {
    fn policy(&self) -> Policy {
        let planted = Some((thread::RACE, Category::Race));
        Policy { finds: self.finds, halts: false, slowdown: "20-100x", engine: Engine::Valgrind, planted }
    }

    fn instrument(&self, setup: &Setup, compiler: &Compiler) -> Result<Instrumentation> {
        let mut added = match setup.subject {
            Subject::BetterC => Instrumentation::default(),
            _ => thread::race_hooks(setup, compiler, "dubsan/grind")?,
        };
        added.runtime.extend(["dubsan/helgrind.d", "dubsan/drd.d", "dubsan/common/request.d"]);
        Ok(added)
    }

    fn launch(&self, setup: &Setup, program: Command, destination: Destination) -> Result<Launch> {
        valgrind::launch(setup, program, destination, vec![], &[])
    }
}
