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
//!
//! # Where things are
//!
//! | To | Use |
//! |---|---|
//! | Define a team | [`Agent`], and [`Lead`] for the [`Limits`] and [`Budget`] of the whole tree. Or load a [`TeamFile`] |
//! | Give it a model | [`openai::OpenAi`], or your own [`Model`] |
//! | Give it tools | [`Tool`] for an async function, [`tools`] for files, the shell and programs |
//! | Check what it does | [`Agent::approve`], [`Lead::deny`], [`Guardrail`] |
//! | Run it | A [`Runtime`] on a [`Store`], which gives a [`Team`] handle for each team |
//! | See how it stands | [`TeamView`], and the feed's [`Item`]s, each with an [`Event`] |
//! | Watch or test it | [`telemetry`], [`testing`] |
//!
//! A call that the team declines gives a [`Refusal`], and one that could not be made gives an [`Error`]. A run or a member
//! that ends badly is neither: its [`Failure`] is in the [`TeamView`].
//!
//! # Cargo features
//!
//! None is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `mcp` | The module `mcp`: tools from MCP servers |
//! | `server` | The module `server`: the HTTP API and the dashboard, as an axum router |
//! | `postgres` | A [`Store`] at a `postgres://` URL, which many processes share |
//! | `metrics` | `Builder::metrics` and `Runtime::metrics`, for Prometheus |
//! | `otlp` | `telemetry::Otlp`, which exports spans to an OpenTelemetry collector |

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
#[doc(no_inline)]
pub use futures_util::future::BoxFuture;
pub use history::{Difference, Export, Prune, Pruned, Replayed};
pub use runtime::{Builder, Runtime};
#[doc(no_inline)]
pub use schemars::{self, JsonSchema};
#[doc(no_inline)]
pub use serde_json::{Value, json};
pub use team::{Decided, Team};
pub use team_file::{TeamFile, TeamFileError};
#[doc(no_inline)]
pub use tokio_util::sync::CancellationToken;
use troupe_actors::Page;
pub use troupe_actors::{
    AnyModel, Capacity, Context, Cursor, Delta, Equipment, Equipped, Error, Guardrail, Item, Listed, Load, Model,
    Provider, Request, SetupError, Surroundings, Tool, ToolError, Verdict,
};
pub use troupe_rules::{
    Answer, Approval, AskEnding, AskId, Budget, CallId, Code, Cost, Event, Failure, Finish, Json, Limits, MemberView,
    Message, Millis, ModelError, ModelErrorKind, ModelInfo, OnFailure, Output, Price, Prompt, Purpose, Reasoning,
    Refusal, Reply, Report, ReportStatus, RunId, RunStatus, Start, StartTools, Started, Status, SubAgents, Talk,
    TeamTool, TeamView, Text, Tokens, ToolCall, ToolSpec, Usage, Usd, WaitMode, Waited, size,
};
pub use troupe_store::{OpenOptions, Shrunk, Store, StoreError};

/// The types inside an [`Event`] that a program seldom has to name.
pub mod event {
    pub use troupe_rules::{
        Accepted, AgentDef, Angle, CallEnding, Choice, Chore, Definitions, Digest, FanOut as FanOutDef, MailKind,
        ModelChoice, Offset, Role, Ruling, Stage, Summary, TaskStatus, ToolDef, VerdictKind, Withdrawal,
    };
}
