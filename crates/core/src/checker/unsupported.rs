//! The sanitizers that people ask for, and that no D toolchain can run.

use crate::base::error::{Error, Result};
use crate::base::host::Host;
use crate::dlang::toolchain::{Compiler, Family};

#[derive(Debug, PartialEq, Eq)]
pub struct Unsupported {
    /// As in `-fsanitize=`.
    pub name: &'static str,
    pub title: &'static str,
    reason: &'static str,
    pub instead: &'static str,
    /// What the reason becomes for a compiler that takes the flag.
    if_accepted: Option<&'static str>,
}

pub(crate) static UNSUPPORTED: [Unsupported; 5] = [
    Unsupported {
        name: "memory",
        title: "MSan",
        reason: "it needs an instrumented druntime, Phobos and libc, and reports falsely without them",
        instead: "use `dub-valgrind memcheck`, which finds uninitialized values",
        if_accepted: None,
    },
    Unsupported {
        name: "undefined",
        title: "UBSan",
        reason: "no D compiler emits its checks",
        instead: "keep D's own bounds checks on, use core.checkedint, and run `dub-sanitize address`",
        if_accepted: None,
    },
    Unsupported {
        name: "realtime",
        title: "RTSan",
        reason: "it came with LLVM 20, and this compiler has no -fsanitize=realtime",
        instead: "mark real-time code @nogc nothrow",
        if_accepted: Some(
            "this compiler takes -fsanitize=realtime, but D cannot mark a function as real-time",
        ),
    },
    Unsupported {
        name: "hwaddress",
        title: "HWASan, MTE",
        reason: "it needs tagged pointers, which D's collector does not recognise",
        instead: "use `dub-sanitize address`",
        if_accepted: None,
    },
    Unsupported {
        name: "gwp-asan",
        title: "GWP-ASan",
        reason: "it guards only a sample of allocations in production, so a pass would prove nothing",
        instead: "use `dub-sanitize address`",
        if_accepted: None,
    },
];

impl Unsupported {
    pub(crate) fn reason(&self, host: &Host, compiler: &Compiler) -> Result<&'static str> {
        let flag = format!("-fsanitize={}", self.name);
        Ok(match self.if_accepted {
            Some(reason) if compiler.family != Family::Dmd && compiler.accepts(host, &flag)? => reason,
            _ => self.reason,
        })
    }

    pub fn error(&self) -> Error {
        Error::unavailable(format!("{} cannot check D: {}", self.title, self.reason)).with_help(self.instead)
    }
}
