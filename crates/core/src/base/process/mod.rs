//! Processes, their groups, and signals. No child outlives the command, even if the command is killed.

mod command;
pub(crate) mod guardian;
mod supervisor;

pub(crate) use command::{Command, Environment, Output, shell_words};
pub(crate) use supervisor::{Child, Group, Supervisor};
