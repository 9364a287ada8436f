//! Which checkers work with which compiler here. "Works" means that a planted defect was built and caught.

mod absent;
mod self_test;
mod survey;

pub use absent::{ABSENT, Absent};
pub use self_test::self_test;
pub use survey::show_capabilities;

use crate::build::Runtime;
use crate::cache::{Key, Stamp};
use crate::checker::{Checker, Checking, Setup, Subject};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::toolchain::Compiler;

pub enum Capability {
    /// With what this toolchain leaves out of the check.
    Works(Vec<String>),
    /// This compiler or system can never run it, for this reason.
    Never(String),
    /// It could, but something is missing or broken.
    Broken(Error),
}

/// The first of `compilers` that can run `checker`; failing that, the one that comes nearest.
pub fn choose(
    host: &Host,
    compilers: impl Iterator<Item = Result<Compiler>>,
    checker: Checker,
) -> Result<(Compiler, Capability)> {
    let mut nearest: Option<Result<(Compiler, Capability)>> = None;
    for compiler in compilers {
        let candidate = compiler.map(|compiler| (assess(host, &compiler, checker), compiler));
        host.supervisor.check_stopped()?;
        match candidate {
            Ok((works @ Capability::Works(_), compiler)) => return Ok((compiler, works)),
            // A skip passes, so it must not hide a compiler that only needs mending.
            candidate if matches!(nearest, None | Some(Ok((_, Capability::Never(_))))) => {
                nearest = Some(candidate.map(|(capability, compiler)| (compiler, capability)));
            }
            _ => {}
        }
    }
    nearest.unwrap_or_else(|| Err(Error::internal("there is no compiler to choose from")))
}

fn assess(host: &Host, compiler: &Compiler, checker: Checker) -> Capability {
    let setup = Setup { host, checker, checking: &Checking::default(), subject: Subject::Druntime };
    if let Some(reason) = setup.engine().refusal(checker, compiler, std::env::consts::OS) {
        return Capability::Never(reason);
    }
    let prove = || {
        let programs: Vec<_> = setup.engine().programs()?.into_iter().map(Stamp::of).collect();
        let runtime = Runtime::prepare(&setup, compiler, false)?;
        // A preloaded allocator takes `malloc` away from the checker, which then finds nothing.
        let key = Key::of(("self-test", checker, runtime.key, programs, std::env::var_os("LD_PRELOAD")));
        host.cache.remember(key, || self_test(&setup, &runtime))
    };
    prove().map_or_else(Capability::Broken, Capability::Works)
}
