//! Teams of LLM agents as supervised, durable actors.
//!
//! Define [`Agent`]s, register a lead with a [`Runtime`], and give a [`Team`] a prompt. Every step is on disk before it
//! is acted on, so a team survives the death of any actor, or of the process, with no finished work repeated.
//!
//! ```
//! use troupe::{Agent, Reply, Runtime, json, testing::Scripted};
//!
//! # #[tokio::main] async fn main() -> Result<(), troupe::Error> {
//! let delegating = Scripted::new([
//!     Reply::call("start", json!({ "agent": "researcher", "task": "Find battery prices." }))
//!         .and_call("wait", json!({ "members": ["researcher-1"] })),
//!     Reply::say("They fell."),
//! ]);
//! let researcher = Agent::new("researcher", &Scripted::new([Reply::say("Down by a fifth.")]));
//! let lead = Agent::new("lead", &delegating).instructions("Delegate, then sum up.").starts([researcher]);
//!
//! let runtime = Runtime::builder().lead(lead).in_memory()?;
//! let outcome = runtime.team("lead", "report-42").await?.run("How are battery prices?").await?;
//! assert_eq!(outcome.text(), "They fell.");
//! # Ok(()) }
//! ```

mod api;
mod define;
mod history;
mod http_client;
#[cfg(feature = "mcp")]
pub mod mcp;
pub mod openai;
mod runtime;
mod secrets;
#[cfg(feature = "server")]
pub mod server;
mod socket;
mod team;
mod team_file;
pub mod telemetry;
pub mod testing;
pub mod tools;

pub use define::{Agent, AgentRef, FanOut, Lead};
pub use history::{Difference, Export, Prune, Pruned, Replayed};
pub use runtime::{Builder, Runtime};
pub use schemars::{self, JsonSchema};
pub use serde_json::{Value, json};
pub use team::{Decided, Team};
pub use team_file::{TeamFile, TeamFileError};
pub use troupe_actors::{
    AnyModel, Capacity, Child, Context, Cursor, Delta, Equipment, Equipped, Error, Guardrail, Item, Listed, Load,
    Model, Page, Provider, Request, SetupError, Surroundings, Tool, ToolError, Verdict,
};
pub use troupe_rules::{
    Answer, Approval, AskEnding, AskId, Budget, CallId, Code, Cost, Event, Failure, Finish, Json, Limits, MemberView,
    Message, Millis, ModelError, ModelErrorKind, ModelInfo, OnFailure, Output, Price, Prompt, Purpose, Reasoning,
    Refusal, Reply, Report, ReportStatus, RunId, RunStatus, Start, StartTools, Started, Status, SubAgents, Talk,
    TeamTool, TeamView, Text, Tokens, ToolCall, ToolSpec, Usage, Usd, WaitMode, Waited, size,
};
pub use troupe_store::{OpenOptions, Shrunk, Store, StoreError};

/// The types inside an [`Event`] that have no other use.
pub mod event {
    pub use troupe_rules::{
        Accepted, AgentDef, Angle, CallEnding, Choice, Chore, Definitions, MailKind, Offset, Role, Ruling, Stage,
        Summary, TaskStatus, ToolDef, VerdictKind, Withdrawal,
    };
}
