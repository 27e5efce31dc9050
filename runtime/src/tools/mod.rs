//! The built-in tools, and tools that run a command.
