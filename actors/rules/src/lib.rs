//! The rules of a team.

mod ids;
mod json;
mod message;
pub mod size;
mod usage;

pub use ids::{AskId, CallId, Digest, MemberId, Millis, Offset, RunId, Text};
pub use json::Json;
pub use message::{
    Cost, Finish, Message, ModelError, ModelErrorKind, ModelInfo, Purpose, Reasoning, Reply, ToolCall, ToolSpec,
};
pub use usage::{Budget, Price, Tokens, Usage, Usd};
