//! What we rely on in glibc and its loader.

use std::ffi::{OsStr, OsString};

/// The variable through which glibc takes settings, which colons separate.
pub(crate) const TUNABLES: &str = "GLIBC_TUNABLES";

/// The variable that has the loader put a library in front of all others.
pub(crate) const PRELOAD: &str = "LD_PRELOAD";

/// The signals with which some version of druntime stops and resumes threads, as gdb names them.
pub(crate) const COLLECTOR_SIGNALS: &str = "SIGUSR1 SIGUSR2 SIG34 SIG35";

/// The value of [`TUNABLES`] that keeps `factor` times the usual 40 MB of finished threads' stacks, unless the
/// user's own value says otherwise.
pub(crate) fn larger_stack_cache(factor: u64, users: Option<&OsString>) -> OsString {
    let mut value = OsString::from(format!("glibc.pthread.stack_cache_size={}", factor * (40 << 20)));
    if let Some(users) = users {
        value.extend([OsStr::new(":"), users]);
    }
    value
}
