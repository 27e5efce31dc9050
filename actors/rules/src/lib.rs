//! The rules of a team: pure and synchronous, with no clock, randomness or I/O.
//!
//! They are three functions:
//! - [`Team::decide`] turns a [`Command`] into [`Record`]s, or into a [`Refusal`] that changes nothing.
//! - [`State::apply`] takes in a record. It is the only thing that changes state, live and in recovery.
//! - [`State::duty`] says what should be running for a member. So replay causes no effect, and a crash loses none.
//!
//! A step costs the same however large the team and however long its conversations. A [`Conversation`] is rebuilt from
//! its member's own records alone.

mod audit;
pub mod briefing;
mod budget;
mod command;
mod conversation;
mod decide;
mod definition;
mod envelope;
mod event;
mod ids;
mod json;
mod json_schema;
mod limits;
mod message;
mod refusal;
mod replay;
mod report;
pub mod size;
mod state;
mod team_tool;
mod usage;

pub use audit::{Audit, Violation};
pub use budget::Budget;
pub use command::{Accepted, Call, Command, Order, Outcome, Start, Started, WaitMode};
pub use conversation::{Conversation, ReadOutput};
pub use decide::Team;
pub use definition::{
    AgentDef, Choice, Definitions, FanOut, ModelChoice, OnFailure, Role, StartTools, SubAgents, ToolDef, listed,
};
pub use event::{
    Angle, AskEnding, CallEnding, Chore, Event, MailKind, Prompt, Record, Ruling, Stage, Summary, TaskStatus,
    VerdictKind, Withdrawal,
};
pub use ids::{AskId, CallId, Digest, MemberId, Millis, Offset, RunId, Text};
pub use json::Json;
pub use limits::{Limits, Talk};
pub use message::{
    Cost, Finish, Message, ModelError, ModelErrorKind, ModelInfo, Purpose, Reasoning, Reply, ToolCall, ToolSpec,
};
pub use refusal::{Code, Refusal, check_key, check_repeat};
pub use replay::{Difference, Replayed, replay};
pub use report::{Failure, Output, Report, ReportStatus, RunStatus, Status};
pub use state::{Answer, Approval, Broken, Duty, DutyKind, Member, MemberView, State, TeamView, Waited};
pub use team_tool::{SPAWN_PREFIX, TeamTool};
pub use usage::{Price, Tokens, Usage, Usd};

/// The sender of mail from outside the team. No agent or member may have this name.
pub const OPERATOR: &str = "operator";
/// How the error result of a call begins, if its member has no such tool.
pub const NO_SUCH_TOOL: &str = "there is no tool named";
/// The sender of the runtime's own notices. No member can have this name, since no name holds a bracket.
const RUNTIME: &str = "(runtime)";
