//! What the unit tests share.

use proptest::test_runner::{Config, RngSeed};

use crate::model::test::{Marks, Test, TestId};

/// Settings for a property test that tries the same `cases` on every run.
pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0xD), failure_persistence: None, ..Config::default() }
}

/// The test `module:line`, with no file and no attributes.
pub(crate) fn test_called(module: &str, line: u32) -> Test {
    let (id, package) = (TestId(format!("{module}:{line}")), "shop".into());
    Test { id, package, module: module.into(), file: None, line: Some(line), marks: Marks::default() }
}
