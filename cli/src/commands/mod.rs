//! The commands, each with its arguments.

pub(crate) mod check;
pub(crate) mod completions;
pub(crate) mod decide;
pub(crate) mod init;
pub(crate) mod list;
mod name;
pub(crate) mod run;
pub(crate) mod show;
mod steps;
