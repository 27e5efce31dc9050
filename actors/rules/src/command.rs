//! What can be asked of the rules.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AskId, Budget, Code, Definitions, MemberId, Message, Millis, ModelError, Offset, Prompt, Refusal, Reply, Ruling,
    RunId, Summary, Text, Tokens, ToolDef,
};

/// One input to a team.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each variant's text covers its fields")]
pub enum Command {
    /// Makes the team, with the lead's earlier messages.
    Create { uid: Text, definitions: Arc<Definitions>, history: Vec<Message> },
    /// The team was just loaded. Only the duties in `alive` are still being done. It takes up any edited definitions.
    Recover { alive: Vec<Offset>, definitions: Option<Arc<Definitions>> },
    /// The team is a copy of another, and takes this `uid`.
    Fork { uid: Text },
    /// An operator's call.
    Operator(Box<Call>),
    /// A duty is done. It is ignored unless it is still the member's.
    Done { member: MemberId, duty: Offset, rulings: Vec<Ruling>, outcome: Outcome },
    /// The member's actor died, and with it those of its subtree.
    Crashed(MemberId),
    /// Time has passed.
    Tick,
}

/// What came of a duty.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// The model replied, and its calls have been checked.
    Replied(Arc<Reply>),
    /// The model wrote a summary.
    Summarised(Box<Summary>, Option<Tokens>),
    /// The attempt failed.
    AttemptFailed(Box<ModelError>),
    /// The tool returned this.
    Returned(Text),
    /// The tool or the set-up failed, for this reason.
    Failed(Text),
    /// A guardrail refused the call or withheld its result, for this reason.
    Refused(Text),
    /// The guardrails let the call through, perhaps with other arguments.
    Screened(Option<Text>),
    /// The set-up found these tools, and this note.
    SetUp(Vec<ToolDef>, Option<Text>),
    /// The hand-over gave this note.
    HandedOver(Option<Text>),
    /// It never began, because the runtime is shutting down.
    NotBegun,
}

/// An operator's order, with who gave it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// Who it is logged under.
    pub principal: Text,
    /// Makes a repeat return the first outcome.
    pub key: Option<Text>,
    /// What is asked.
    pub order: Order,
}

/// What an operator can ask for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant's text covers its fields")]
pub enum Order {
    /// Opens a run, or queues behind an unfinished one, which goes on.
    Run(Prompt),
    /// Goes on with an unfinished run, with these changes to its budget.
    Resume(Budget),
    /// Starts a member under the lead.
    Start(Start),
    /// Sends a message.
    Send { to: Text, text: Text },
    /// Asks a question.
    Ask { to: Text, question: Text, timeout_ms: Option<Millis> },
    /// Cancels a member's subtree or, with none, the run.
    Cancel { member: Option<Text> },
    /// Closes a member or, with none, the team.
    Close { member: Option<Text> },
    /// Decides an approval.
    Decide { id: Text, approved: bool, reason: Option<Text> },
}

impl Order {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Run(_) => "run",
            Self::Resume(_) => "resume",
            Self::Start(_) => "start",
            Self::Send { .. } => "send",
            Self::Ask { .. } => "ask",
            Self::Cancel { .. } => "cancel",
            Self::Close { .. } => "close",
            Self::Decide { approved: true, .. } => "approve",
            Self::Decide { approved: false, .. } => "deny",
        }
    }
}

/// What came of an order that was not refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Accepted {
    /// It was carried out.
    Done,
    /// This run was opened, queued or resumed.
    Run(RunId),
    /// This member was started.
    Started(Started),
    /// This mail was queued.
    Sent(Offset),
    /// This question was put.
    Asked(AskId),
}

/// A member that was started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Started {
    /// Its name.
    pub name: Text,
    /// Its agent.
    pub agent: Text,
}

/// A request to start a member, from a model or from the operator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Start {
    /// The agent.
    #[serde(default)]
    #[schemars(!default, example = &"researcher")]
    pub agent: Text,
    /// All that the member is told of its work.
    #[schemars(length(min = 1), example = &"Find this year's battery prices.")]
    pub task: Text,
    /// A note for people. No model sees it.
    pub label: Option<Text>,
    /// A specialist's added instructions.
    pub instructions: Option<Text>,
    /// Which of a specialist's tools it gets.
    pub tools: Option<Vec<Text>>,
    /// Which of a specialist's models it uses.
    pub model: Option<Text>,
}

impl Start {
    /// Starts a member of `agent` on `task`.
    pub fn new(agent: impl Into<Text>, task: impl Into<Text>) -> Self {
        Self { agent: agent.into(), task: task.into(), ..Self::default() }
    }

    /// Adds a note for people.
    pub fn label(self, label: impl Into<Text>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    /// Adds to a specialist's instructions.
    pub fn instructions(self, instructions: impl Into<Text>) -> Self {
        Self { instructions: Some(instructions.into()), ..self }
    }

    /// Gives a specialist only these of its tools.
    pub fn tools(self, tools: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        Self { tools: Some(tools.into_iter().map(Into::into).collect()), ..self }
    }

    /// Chooses one of a specialist's models.
    pub fn model(self, model: impl Into<Text>) -> Self {
        Self { model: Some(model.into()), ..self }
    }
}

/// How many of the members in a wait must have no work left. In JSON it is `"all"`, `"any"` or a count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "serde_json::Value", try_from = "serde_json::Value")]
pub enum WaitMode {
    /// All of them.
    #[default]
    All,
    /// One of them.
    Any,
    /// This many.
    Count(u32),
}

impl WaitMode {
    pub(crate) fn need(self, members: usize) -> Result<u32, Refusal> {
        match self {
            _ if members == 0 => Code::InvalidRequest.refuse("name at least one member to wait for"),
            Self::All => Ok(members as u32),
            Self::Any => Ok(1),
            Self::Count(count) if (1..=members).contains(&(count as usize)) => Ok(count),
            Self::Count(_) => Code::InvalidRequest.refuse(format!("the count must be from 1 to {members}")),
        }
    }
}

impl From<WaitMode> for serde_json::Value {
    fn from(mode: WaitMode) -> Self {
        match mode {
            WaitMode::All => "all".into(),
            WaitMode::Any => "any".into(),
            WaitMode::Count(count) => count.into(),
        }
    }
}

impl TryFrom<serde_json::Value> for WaitMode {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        match value.as_str().map_or_else(|| value.to_string(), str::to_owned).as_str() {
            "all" | "" => Ok(Self::All),
            "any" => Ok(Self::Any),
            count => count.parse().map(Self::Count).map_err(|_| r#"mode must be "all", "any" or a count"#),
        }
    }
}
