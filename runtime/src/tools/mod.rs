//! The built-in tools, and tools that run a command.
//!
//! A [`Workspace`] gives the file tools, confined to one folder. A [`CommandTool`] makes a tool of any program.

mod command;
mod error;
mod glob;
mod list;
mod page;
pub(crate) mod process;
mod read;
mod root;
mod search;
#[cfg(test)]
mod tests;
mod walk;
mod workspace;
mod write;

pub use command::CommandTool;
pub use error::ToolSetupError;
pub use workspace::Workspace;
