//! The commands. This layer reads the options and the configuration, and calls the stages in order.

pub(crate) mod config;
pub(crate) mod helper;
pub(crate) mod init;
pub(crate) mod options;
pub(crate) mod pipeline;
pub(crate) mod probe;
