//! Turns what a run found into text: for people, for scripts and for CI.

pub(crate) mod advice;
pub(crate) mod build_log;
pub(crate) mod defect;
pub(crate) mod finding;
pub(crate) mod github;
pub(crate) mod human;
pub(crate) mod json;
pub(crate) mod junit;
pub(crate) mod leftovers;
mod problem;
pub(crate) mod sarif;
mod snippet;
pub(crate) mod terminal;
#[cfg(test)]
mod tests;
