//! Tools from [MCP](https://modelcontextprotocol.io) servers. This module needs the cargo feature `mcp`.
//!
//! ```
//! use troupe::{Agent, Reply, mcp::McpServer, testing::Scripted};
//!
//! # let model = Scripted::new([Reply::say("Clean.")]);
//! let git = McpServer::command("git", ["mcp-server-git"]).repeatable(["git_status"]).build()?;
//! let reader = Agent::new("reader", &model).equipment(git.tools(["git_status", "git_diff*"]));
//! let writer = Agent::new("writer", &model).equipment(git.tools(["*"])).approve(["git.git_commit"]);
//! # Ok::<(), troupe::SetupError>(())
//! ```
//!
//! A call is sent once. Nothing that a server says of its own tools, such as that one is read-only, is trusted.

mod builder;
mod connection;
mod content;
mod http;
mod quiet;
mod secrets;
mod server;
mod session;
mod stdio;
mod toolset;

pub use builder::McpBuilder;
pub use server::McpServer;
pub use toolset::McpTools;
