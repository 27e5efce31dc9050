//! What can go wrong before any tool is called.

use std::{io, path::PathBuf};

/// Why a workspace or a command tool can't be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ToolSetupError {
    /// The workspace is not a folder that can be opened.
    #[error("can't use {path:?} as the workspace: {cause}. Name a folder that exists and can be read")]
    Workspace {
        /// The path as it was given.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A glob does not parse.
    #[error("{glob:?} is not a valid glob: {cause}. Write one like *.rs or src/**/*.rs")]
    Glob {
        /// The glob as it was given.
        glob: String,
        /// What is wrong with it.
        cause: String,
    },
    /// A command tool's command names no program.
    #[error("the command of the tool {tool:?} is empty. Give a program and its arguments, like [\"./deploy.sh\"]")]
    EmptyCommand {
        /// The tool's name.
        tool: String,
    },
    /// A command tool has a variable that no environment can hold.
    #[error("the tool {tool:?} can't set the variable {name:?}. Use a name that is not empty and has no \"=\"")]
    Variable {
        /// The tool's name.
        tool: String,
        /// The variable's name.
        name: String,
    },
}
