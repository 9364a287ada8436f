//! The lowest layer: what we need from the machine. Nothing here knows about checkers or tests.

pub(crate) mod artifact_backup;
pub(crate) mod cache;
pub(crate) mod capture;
pub(crate) mod document;
pub(crate) mod error;
pub(crate) mod exit;
pub(crate) mod files;
pub(crate) mod fingerprint;
pub(crate) mod git;
pub(crate) mod host;
pub(crate) mod log;
pub(crate) mod platform;
pub(crate) mod process;
pub(crate) mod sync;
pub(crate) mod text;
