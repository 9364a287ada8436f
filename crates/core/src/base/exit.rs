//! The exit codes, which scripts rely on, and which one wins where several apply.

/// How a command ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Tests ran and none failed; also, with `--allow-skip`, a checker that can never run here.
    Success,
    /// A test failed, crashed or timed out, with no finding; or `init --check` found a difference.
    TestFailed,
    /// Bad usage, recipe or configuration.
    Usage,
    /// The package did not build.
    BuildFailed,
    /// No test ran, every one was skipped, or none was checked.
    NoTests,
    /// A sanitizer reported something.
    SanitizerFinding,
    /// A needed tool is missing or broken, or `--require` met a skip.
    Unavailable,
    /// A fault of our own.
    Internal,
    /// Valgrind reported something.
    ValgrindFinding,
    /// This signal stopped us.
    Signal(u8),
    /// Under `--run`, the program's own nonzero code.
    Program(u8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::TestFailed => 1,
            Self::Usage => 2,
            Self::BuildFailed => 3,
            Self::NoTests => 4,
            Self::SanitizerFinding => 66,
            Self::Unavailable => 69,
            Self::Internal => 70,
            Self::ValgrindFinding => 99,
            Self::Signal(signal) => 128 + signal,
            Self::Program(code) => code,
        }
    }

    /// The one of the two that the caller most needs to hear.
    pub fn or_worse(self, other: Self) -> Self {
        if other.severity() > self.severity() { other } else { self }
    }

    fn severity(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::NoTests => 1,
            Self::TestFailed | Self::Program(_) => 2,
            Self::BuildFailed => 3,
            Self::Usage => 4,
            Self::Unavailable => 5,
            Self::Internal => 6,
            Self::SanitizerFinding | Self::ValgrindFinding => 7,
            Self::Signal(_) => 8,
        }
    }
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        exit.code().into()
    }
}

#[cfg(test)]
mod tests {
    use super::Exit::*;

    #[test]
    fn a_finding_outranks_every_error_and_no_tests_only_a_pass() {
        let order = [SanitizerFinding, Internal, Unavailable, BuildFailed, TestFailed, NoTests, Success];
        assert_eq!(order.map(|exit| exit.code()), [66, 70, 69, 3, 1, 4, 0]);
        for pair in order.windows(2) {
            assert_eq!(pair[0].or_worse(pair[1]), pair[0]);
            assert_eq!(pair[1].or_worse(pair[0]), pair[0]);
        }
    }
}
