//! No checker: `dub-isolate` on its own.

use super::{Destination, Engine, Instrumentation, Launch, Policy, Setup, Tool};
use crate::error::Result;
use crate::process::Command;
use crate::toolchain::Compiler;

pub struct Plain;

impl Tool for Plain {
    fn policy(&self) -> Policy {
        let finds = "tests that crash, hang or lean on each other";
        Policy { finds, halts: false, slowdown: "1x", engine: Engine::Native, planted: None }
    }

    fn instrument(&self, _: &Setup, _: &Compiler) -> Result<Instrumentation> {
        Ok(Instrumentation::default())
    }

    fn launch(&self, _: &Setup, command: Command, _: Destination) -> Result<Launch> {
        Ok(Launch { command, notes: vec![] })
    }
}
