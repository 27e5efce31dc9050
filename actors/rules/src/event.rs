//! What is recorded.
//!
//! These types are the stored format, and it is not self-describing: a variant is only ever added at the end of its
//! enum, and no field is added, removed or moved.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::{Map, Value};

use crate::{
    Accepted, AskId, Budget, CallId, Definitions, Digest, Failure, Json, MemberId, Message, Millis, ModelErrorKind,
    Offset, Output, Purpose, Reply, ReportStatus, Role, RunId, RunStatus, Text, ToolDef, Usage,
    refusal::display_as_json_name,
};

/// An event in its place.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Its place in the team's feed.
    pub offset: Offset,
    /// The wall time.
    pub at: Millis,
    /// The run that it belongs to, or the last before it.
    pub run: RunId,
    /// Whose log it is in.
    pub member: MemberId,
    /// Whether it is the first that one command caused. State is only whole between steps.
    pub opens_step: bool,
    /// What happened.
    pub event: Event,
}

/// Something that happened in a team. In JSON, its name is the `type` beside its fields.
///
/// Fields named `deadline` and `retry_at` are readings of the team's own clock, which runs only while a run does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text covers its fields")]
pub enum Event {
    /// The team was made, or forked from another. `uid` makes its idempotency keys unique.
    TeamCreated { uid: Text },
    /// The team took up these definitions.
    Defined { definitions: Arc<Definitions> },
    /// The lead's conversation begins with these messages.
    HistoryAdded { messages: Vec<Message> },
    /// The team was loaded in the middle of a run. The time since its last event was downtime.
    Recovered {},
    /// The events just before this one were caused by an operator's call.
    OperatorCalled { principal: Text, call: Text, key: Option<(Text, Digest)>, accepted: Accepted },
    /// A prompt waits behind an unfinished run.
    PromptQueued { prompt: Box<Prompt>, principal: Text },
    /// A run began, from the first queued prompt if there is one.
    RunStarted { principal: Text, data: Option<Json>, budget: Box<Budget> },
    /// The run parked, or stopped where it was.
    RunStopped { status: RunStatus, error: Option<Failure> },
    /// The run goes on, with any changes to its budget.
    RunResumed { budget: Box<Budget> },
    /// The run completed or was cancelled.
    RunEnded { status: RunStatus, output: Option<Output>, usage: Usage },
    /// The team has ended for good. Nothing follows.
    TeamClosed {},

    /// A member was started. The first is the lead.
    MemberStarted {
        name: Text,
        agent: Text,
        #[serde(rename = "under")]
        parent: Option<Text>,
        role: Role,
        label: Option<Text>,
    },
    /// The member's actor died.
    MemberCrashed {},
    /// The member takes no more mail, and ends when its work is done.
    MemberClosing {},
    /// The member has no work left. Unless that work was only an ask, its last answer is now its report.
    MemberFinished { reported: bool },
    /// The member ended for good.
    MemberEnded { status: ReportStatus, error: Option<Failure> },

    /// Mail was accepted for the member. `report` names the report that it carries.
    MailQueued { from: Text, kind: MailKind, text: Text, ask: Option<AskId>, report: Option<(Offset, ReportStatus)> },
    /// Mail left the mailbox unread.
    MailWithdrawn { mail: Vec<Offset>, reason: Withdrawal },

    /// An attempt at a turn began, with its worst case reserved. A turn of work takes all waiting mail.
    TurnStarted { purpose: Purpose, model: Text, context_tokens: Option<u64>, max_output_tokens: u64, reserved: Usage },
    /// The model replied.
    Replied { reply: Arc<Reply>, usage: Usage },
    /// The attempt failed. `fallback` is the place of the next attempt's model in its chain.
    AttemptFailed {
        kind: ModelErrorKind,
        message: Text,
        usage: Usage,
        retry_after_ms: Option<Millis>,
        retry_at: Option<Millis>,
        fallback: u32,
    },
    /// The attempt was lost to a crash, a stop or a cancel.
    AttemptLost { usage: Usage },
    /// A summary replaced the older part of the conversation. `standing` is what the rules add to it.
    Compacted { summary: Box<Summary>, standing: Text, usage: Usage },
    /// The member was told that a budget is 80% spent: that of `payer`, or the run's.
    BudgetWarned { payer: Option<Text> },
    /// The member was told that such a budget has room again, after a raise or in a new run.
    BudgetEased { payer: Option<Text> },
    /// The member's output did not fit its schema.
    OutputCorrected {},
    /// The member passed a valid value to `finish`.
    OutputGiven { output: Output },

    /// A guardrail gave a verdict.
    GuardrailRuled { ruling: Ruling },
    /// The guardrails let the member's next call through, with these arguments if they rewrote them.
    CallScreened { call: CallId, arguments: Option<Text> },
    /// A call needs approval.
    ApprovalAsked { id: Text, call: CallId, tool: Text, arguments: Json },
    /// An approval was decided.
    ApprovalDecided { id: Text, approved: bool, by: Text, reason: Option<Text> },
    /// A tool is about to run.
    ToolStarted { call: CallId, tool: Text },
    /// A call has its result.
    ToolEnded { call: CallId, tool: Text, ending: CallEnding, result: Text },
    /// The runtime began a chore for the member.
    ChoreStarted { chore: Chore },
    /// A chore, or a tool that did not run or may run again, was given up for now.
    CallDropped {},
    /// The member's set-up found these tools, and this note for its reports.
    SetUp { tools: Vec<ToolDef>, note: Option<Text> },
    /// The member's set-up failed.
    SetUpFailed { message: Text, retry_at: Millis },
    /// The member's work is ready to be reported, with this note.
    HandedOver { note: Option<Text> },

    /// The member was asked a question, by a member's call or by the operator.
    AskOpened { ask: AskId, by: Option<(Text, CallId)>, deadline: Millis },
    /// A question to the member was settled. `answer` is kept here only for the operator.
    AskClosed { ask: AskId, ending: AskEnding, answer: Option<Text> },
    /// The member waits until `need` of `members` have no work left.
    WaitOpened { call: CallId, members: Vec<Text>, need: u32, deadline: Option<Millis> },
    /// The member is to be told when `target` next reports.
    MonitorAdded { target: Text },
    /// The member's fan-out has this roster.
    Planned { call: CallId, tasks: Vec<Angle> },

    /// The member put a task on the board.
    TaskCreated { id: u32, subject: Text, description: Text, blocked_by: Vec<u32> },
    /// A task changed status. The member holds it if it is now claimed.
    TaskUpdated { id: u32, status: TaskStatus },
    /// The member posted to the board.
    Posted { text: Text },

    /// The log was replaced since the reader's cursor, and the new one follows from its start. It is never stored.
    EpochRestarted {},
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return Self::serialize(self, serializer);
        }
        let nested = Self::serialize(self, serde_json::value::Serializer).map_err(ser::Error::custom)?;
        let mut flat = Map::new();
        if let Value::Object(nested) = nested
            && let Some((name, Value::Object(fields))) = nested.into_iter().next()
        {
            flat.insert("type".into(), name.into());
            flat.extend(fields);
        }
        flat.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return Self::deserialize(deserializer);
        }
        let mut fields = Map::deserialize(deserializer)?;
        let Some(Value::String(name)) = fields.remove("type") else { return Err(de::Error::missing_field("type")) };
        Self::deserialize(Value::Object(Map::from_iter([(name, fields.into())]))).map_err(de::Error::custom)
    }
}

/// What opens a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Prompt {
    /// What the lead is told.
    pub text: Text,
    /// The run's own data, for tools and guardrails. No model sees it.
    pub data: Option<Json>,
    /// Replaces parts of the team's budget for this run.
    #[serde(default)]
    pub budget: Budget,
}

impl Prompt {
    /// A prompt with no data and no budget of its own.
    pub fn new(text: impl Into<Text>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Stores `data` with the run.
    pub fn data(self, data: Value) -> Self {
        Self { data: Some(data.into()), ..self }
    }

    /// Replaces parts of the team's budget for this run.
    pub fn budget(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }
}

impl<T: Into<Text>> From<T> for Prompt {
    fn from(text: T) -> Self {
        Self::new(text)
    }
}

/// What a piece of mail is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MailKind {
    /// A run's prompt.
    Prompt,
    /// A new member's task.
    Task,
    /// A message from a member or the operator.
    Message,
    /// A question.
    Ask,
    /// A child's report.
    Report,
    /// A word from the runtime, or a monitored member's report.
    Notice,
    /// A post that names the member.
    Mention,
}

/// Why mail left a mailbox unread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Withdrawal {
    /// A wait returned the report that it carried.
    Waited,
    /// The question that it carried was closed.
    AskClosed,
    /// Its recipient ended, or the run was cancelled.
    Undeliverable,
}

/// Where a call's result came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallEnding {
    /// The tool or the rules carried it out.
    Returned,
    /// It was malformed, or the tool failed.
    Error,
    /// It was refused or denied.
    Refused,
    /// The process died while it ran, so its effect is unknown.
    Interrupted,
    /// It was cancelled, before it ran or while it did.
    Cancelled,
}

/// How a question was settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AskEnding {
    /// It was answered.
    Answered,
    /// Its time ran out.
    TimedOut,
    /// The member that was asked ended.
    MemberEnded,
    /// Its asker, or the run, was cancelled.
    Cancelled,
}

/// User code that the runtime runs for a member. It holds no slot, and may run again after a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Chore {
    /// Prepares the member for its first turn.
    SetUp,
    /// Shows its next tool call to the guardrails.
    Screen,
    /// Prepares its report.
    HandOver,
}

/// One guardrail's verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ruling {
    /// The guardrail's name.
    pub guardrail: Text,
    /// Where it ruled.
    pub stage: Stage,
    /// What it ruled.
    pub verdict: VerdictKind,
    /// Why it refused or blocked.
    pub reason: Option<Text>,
}

/// Where a guardrail rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Before a model call.
    BeforeModel,
    /// After a model call.
    AfterModel,
    /// Before a tool call.
    BeforeTool,
    /// After a tool call.
    AfterTool,
}

/// What a guardrail ruled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VerdictKind {
    /// It let it through.
    Allowed,
    /// It changed it.
    Rewrote,
    /// It refused the call.
    Refused,
    /// It ended the member.
    Blocked,
}

/// What takes the place of a conversation's older part.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// The member's task, or its latest prompt.
    pub task: Text,
    /// What the model wrote.
    pub text: Text,
    /// How many of the last messages stay as they are.
    pub kept: u32,
    /// The most bytes that those take.
    pub kept_bytes: u64,
    /// No record before this one is needed to rebuild the conversation.
    pub read_from: Offset,
}

/// One task of a fan-out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Angle {
    /// Its short name.
    pub angle: Text,
    /// What its worker is to do.
    pub focus: Text,
}

/// How a task on the board stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    /// Anyone may claim it once its blockers are done.
    #[serde(alias = "pending", alias = "todo")]
    Open,
    /// A member holds it.
    #[serde(alias = "in_progress")]
    Claimed,
    /// It is done.
    #[serde(alias = "completed")]
    Done,
    /// It could not be done. It can be opened again.
    Failed,
}

display_as_json_name!(MailKind, TaskStatus, AskEnding, CallEnding, VerdictKind, Stage, Chore);
