//! The commands, each with its arguments.

pub(crate) mod ask;
pub(crate) mod check;
mod check_live;
pub(crate) mod completions;
pub(crate) mod events;
pub(crate) mod init;
pub(crate) mod list;
mod name;
pub(crate) mod operate;
pub(crate) mod run;
pub(crate) mod serve;
pub(crate) mod show;
mod steps;
