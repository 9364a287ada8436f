//! What a binary's symbols tell before it is started.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{naming, parse, runner};
use crate::base::cache::{Cache, Key, Stamp};
use crate::base::error::Result;
use crate::base::files::map_file;
use crate::base::platform::cpu::Prologue;
use crate::dlang::binary::Code;
use crate::dlang::symbolize::Symbolizer;
use crate::model::finding::Owner;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Survey {
    /// False for a program whose `main` is `extern (C)`.
    pub has_d_main: bool,
    /// Every compiled unittest that is long enough to be watched, in order of address.
    pub tests: Vec<TestFunction>,
    pub has_tests: bool,
    /// The offset of the function to which `main` hands unit-threaded's tests.
    pub unit_threaded_entry: Option<u64>,
    /// For each function in which unit-threaded wraps a test, that test.
    pub wrapped_tests: HashMap<u64, u64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TestFunction {
    pub offset: u64,
    /// Its first bytes, which the runtime replaces until it is entered.
    pub prologue: Prologue,
}

impl Survey {
    pub(crate) fn of(cache: &Cache, binary: &Path) -> Result<Self> {
        cache.remember(Key::of(("survey", Stamp::of_output(binary))), || {
            let data = map_file(binary)?;
            let code = parse(&data, binary)?;
            let tests: Vec<_> = code.functions().filter(|function| naming::is_test(function.name)).collect();
            let watchable = tests.iter().filter_map(|test| {
                Some(TestFunction { offset: test.address, prologue: *test.bytes.first_chunk()? })
            });
            Ok(Self {
                has_d_main: code.mentions("_Dmain"),
                tests: watchable.collect(),
                has_tests: !tests.is_empty(),
                unit_threaded_entry: runner::unit_threaded_entry(&code),
                wrapped_tests: runner::unit_threaded_wrappers(&code),
            })
        })
    }
}

/// Whether a sanitizer checks any access in the user's code, which an ignore list may have emptied of checks.
pub(crate) fn has_checked_accesses(binary: &Path, symbolizer: &mut Symbolizer) -> Result<bool> {
    const CHECKS: [&str; 7] = [
        "__asan_report_",
        "__asan_load",
        "__asan_store",
        "__asan_mem",
        "__tsan_read",
        "__tsan_write",
        "__tsan_mem",
    ];
    let data = map_file(binary)?;
    let code: Code = parse(&data, binary)?;
    let checks = code.entry_points(|name| CHECKS.iter().any(|check| name.starts_with(check)));
    let mut checked = code
        .functions()
        .filter(|function| function.instructions().call_targets().any(|it| checks.contains(&it)));
    Ok(checked.any(|function| {
        symbolizer.first_line(binary, function.range()).is_some_and(|place| place.owner == Owner::User)
    }))
}
