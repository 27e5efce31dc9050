//! The built-in tools, and tools that run a command.
//!
//! A [`Workspace`] gives the file tools and the shell, confined to one folder. [`Worktrees`] give each member a copy of
//! it. A [`CommandTool`] makes a tool of any program.

mod command;
mod error;
mod glob;
mod list;
mod page;
pub(crate) mod process;
mod read;
mod root;
mod search;
mod shell;
#[cfg(test)]
mod tests;
mod walk;
mod workspace;
mod worktree;
mod write;

pub use command::CommandTool;
pub use error::ToolSetupError;
pub use shell::Shell;
pub use workspace::Workspace;
pub use worktree::Worktrees;
pub(crate) use worktree::merge_tool;
