//! Which checkers work with which compiler here. "Works" means that a planted defect was built and caught.

mod self_test;
mod survey;
mod table;

pub(crate) use self_test::self_test;
pub use survey::show_capabilities;

use crate::base::cache::{Key, Stamp};
use crate::base::error::{Error, Result};
use crate::base::host::Host;
use crate::base::platform::glibc;
use crate::checker::{Checking, Collector, Setup, Subject};
use crate::dlang::toolchain::Compiler;
use crate::model::checker::Checker;
use crate::stages::build::Runtime;

pub(crate) enum Capability {
    /// With what this toolchain leaves out of the check.
    Works(Vec<String>),
    /// This compiler or system can never run it, for this reason.
    Never(String),
    /// It could, but something is missing or broken.
    Broken(Error),
}

/// The first of `compilers` that can run `checker`; failing that, the one that comes nearest.
pub(crate) fn choose(
    host: &Host,
    compilers: impl Iterator<Item = Result<Compiler>>,
    checker: Checker,
    collector: Collector,
) -> Result<(Compiler, Capability)> {
    let mut nearest: Option<Result<(Compiler, Capability)>> = None;
    for compiler in compilers {
        let candidate = compiler.map(|compiler| (assess(host, &compiler, checker, collector), compiler));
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

fn assess(host: &Host, compiler: &Compiler, checker: Checker, collector: Collector) -> Capability {
    let setup = Setup { host, checker, checking: &Checking::default(), subject: Subject::Druntime };
    if let Some(reason) = (setup.definition().refusal)(compiler) {
        return Capability::Never(reason.into());
    }
    let prove = || {
        let programs: Vec<_> = (setup.definition().programs)()?.into_iter().map(Stamp::of).collect();
        // The user's choice of collector decides whether a runtime without hooks will do.
        let checking = &Checking { collector, ..Checking::default() };
        let runtime = Runtime::prepare(&Setup { checking, ..setup }, compiler, false)?;
        // A preloaded allocator takes `malloc` away from the checker, which then finds nothing.
        let key = Key::of(("self-test", checker, runtime.key, programs, std::env::var_os(glibc::PRELOAD)));
        host.cache.remember(key, || self_test(&setup, &runtime))
    };
    prove().map_or_else(Capability::Broken, Capability::Works)
}
