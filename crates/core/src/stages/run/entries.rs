//! Which unittests a package's own runner enters. `dubsan/runner/entries.d` is the other side.

use std::fs;
use std::path::PathBuf;

use crate::base::error::{OnPath, Result};
use crate::base::files::write_file;
use crate::base::platform::cpu::Prologue;
use crate::stages::discover::TestFunction;

pub(super) const VARIABLE: &str = "DUB_SANITIZE_ENTRIES";

/// A row holds a test's offset, its first bytes, its state, and padding.
const STATE_AT: usize = size_of::<u64>() + size_of::<Prologue>();
const ROW_SIZE: usize = (STATE_AT + 1).next_multiple_of(align_of::<u64>());
const ENTERED: u8 = 1;
const UNWATCHABLE: u8 = 2;

/// A file that lists the tests, in which the runtime ticks each one off.
pub(super) struct Entries(pub PathBuf);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Attendance {
    pub listed: usize,
    pub entered: usize,
    /// The system did not let the runtime change the tests' code.
    pub is_unknown: bool,
}

impl Entries {
    /// Does nothing if the list exists, as the runtime may have mapped it.
    pub(super) fn list(&self, tests: &[TestFunction]) -> Result<()> {
        if self.0.exists() {
            return Ok(());
        }
        let row = |test: &TestFunction| {
            [&test.offset.to_ne_bytes()[..], &test.prologue, &[0; ROW_SIZE - STATE_AT]].concat()
        };
        write_file(&self.0, tests.iter().flat_map(row).collect::<Vec<_>>())
    }

    pub(super) fn attendance(&self) -> Result<Attendance> {
        let rows = fs::read(&self.0).on("read", &self.0)?;
        let count = |state| rows.chunks_exact(ROW_SIZE).filter(|row| row[STATE_AT] == state).count();
        Ok(Attendance {
            listed: rows.len() / ROW_SIZE,
            entered: count(ENTERED),
            is_unknown: count(UNWATCHABLE) > 0,
        })
    }
}
