//! Teams of LLM agents as supervised, durable actors.

pub mod openai;
pub mod tools;

pub use troupe_actors::{AnyModel, Context, Model, Request, Tool, ToolError};
pub use troupe_rules::{
    Budget, Cost, Finish, Message, ModelError, ModelErrorKind, ModelInfo, Price, Purpose, Reasoning, Reply, Tokens,
    ToolCall, ToolSpec, Usage, Usd,
};
