//! The last step: which exit code an outcome earns.

use crate::base::exit::Exit;
use crate::model::outcome::Outcome;

impl Outcome {
    pub(crate) fn exit(&self) -> Exit {
        let in_tests =
            self.tests.iter().filter(|result| !result.findings.is_empty()).map(|result| result.checker);
        let found = in_tests.chain(self.findings.iter().map(|stray| stray.checker));
        let failed = self.tests.iter().any(|result| result.status.is_failure()).then_some(Exit::TestFailed);
        // Of two equals the first wins, and a program's own code is to be passed on.
        let exits =
            self.program_exit.into_iter().chain(failed).chain(self.errors.iter().map(|error| error.exit));
        exits
            .chain(found.map(|checker| checker.definition().exit_on_finding))
            .fold(Exit::Success, Exit::or_worse)
    }
}
