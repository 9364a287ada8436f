//! Turns what a run found into text: for people, for scripts and for CI.

pub mod advice;
pub mod caps;
pub mod defect;
pub mod finding;
pub mod github;
pub mod human;
pub mod json;
pub mod junit;
mod problem;
pub mod sarif;
mod snippet;
pub mod terminal;
#[cfg(test)]
mod tests;
pub mod text;
