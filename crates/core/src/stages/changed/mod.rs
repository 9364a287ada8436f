//! `--changed`: which tests a change can reach.
//!
//! A test is left out only on evidence. Each run in a git repository leaves a baseline: what the compiler read,
//! which files the tests opened, and which tests passed. A later run leaves out the tests that passed then, and
//! whose inputs differ neither from that baseline nor from the revision that the user names. With no baseline,
//! every test runs.

mod baseline;
mod change;
mod graph;
mod listing;
#[cfg(test)]
mod tests;
mod tracker;

pub(crate) use baseline::Baselines;
pub(crate) use change::Change;
pub(crate) use graph::Unreached;
pub(crate) use tracker::{Tracked, Tracker};

/// What a change means for the tests of one suite.
#[derive(Debug)]
pub(crate) enum Reach {
    AllBut(Unreached),
    /// With the reason for the doubt.
    Everything(String),
}
