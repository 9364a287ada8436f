//! Processes, their groups, and signals. No child outlives the command, even if the command is killed.

mod command;
pub mod guardian;
mod port;
pub mod protocol;
mod supervisor;
pub mod system;

pub use command::{Command, Environment, Output, shell_words};
pub use port::{Event, Port};
pub use supervisor::{Child, Group, Supervisor};
