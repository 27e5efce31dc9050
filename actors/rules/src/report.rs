//! How members and runs stand, and how their work came out.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};
use serde_json::Value;

use crate::{Json, Text, Usage, refusal::display_as_json_name};

/// How a member stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It has work, and is waiting for a slot, a reservation or a retry.
    Queued,
    /// It is in a model or tool call.
    Running,
    /// It is waiting for other members.
    Waiting,
    /// It is waiting for an approval.
    Parked,
    /// It has no work. Mail revives it.
    Idle,
    /// It ended on an error.
    Failed,
    /// A guardrail ended it.
    Blocked,
    /// It ended because its budget was spent.
    BudgetExhausted,
    /// It was cancelled.
    Cancelled,
    /// It was closed.
    Closed,
}

/// How a piece of work, or a member, came to an end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReportStatus {
    /// The work is done.
    Completed,
    /// The member met an error.
    Failed,
    /// A guardrail ended the member.
    Blocked,
    /// The member's budget was spent.
    BudgetExhausted,
    /// The member was cancelled.
    Cancelled,
    /// The member was closed.
    Closed,
}

/// How a run stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    /// It has work that can go on.
    Running,
    /// The whole tree is quiet.
    #[default]
    Completed,
    /// Only approvals can move it.
    Parked,
    /// Its budget is spent. Raising the budget and resuming goes on from there.
    BudgetExhausted,
    /// The lead failed, or a provider refused the key or the quota. Resuming goes on from there.
    Failed,
    /// It was cancelled.
    Cancelled,
}

impl RunStatus {
    /// Whether the run is over for good.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Cancelled)
    }

    pub(crate) fn is_stopped(self) -> bool {
        matches!(self, Self::BudgetExhausted | Self::Failed)
    }
}

display_as_json_name!(Status, ReportStatus, RunStatus);

/// Why a member or a run ended badly.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error, JsonSchema)]
#[error("{code}: {message}")]
pub struct Failure {
    /// Why, for programs: `model_error`, `crash_loop`, `budget_exhausted` and so on.
    pub code: Text,
    /// Why, for people and models.
    pub message: Text,
}

impl Failure {
    pub(crate) fn new(code: &str, message: impl Into<Text>) -> Self {
        Self { code: code.into(), message: message.into() }
    }
}

/// What a piece of work gave: text, or the value passed to `finish`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    text: Text,
    is_json: bool,
}

impl Output {
    pub(crate) fn text(text: Text) -> Self {
        Self { text, is_json: false }
    }

    /// The text, or the value as JSON.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The value as a Rust type. Text is a JSON string.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        if self.is_json { serde_json::from_str(&self.text) } else { serde_json::from_value(self.as_str().into()) }
    }

    /// JSON can't tell an output of `null` from none.
    pub(crate) fn is_null(&self) -> bool {
        self.is_json && &*self.text == "null"
    }

    pub(crate) fn to_text(&self) -> Text {
        self.text.clone()
    }
}

impl From<Value> for Output {
    fn from(value: Value) -> Self {
        match value {
            Value::String(text) => Self::text(text.into()),
            value => Self { text: Json::from(value).as_str().into(), is_json: true },
        }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Serialize for Output {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (serializer.is_human_readable(), self.is_json) {
            (false, is_json) => (&self.text, is_json).serialize(serializer),
            (true, false) => self.text.serialize(serializer),
            (true, true) => self.parse::<Value>().unwrap_or_default().serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Output {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            Value::deserialize(deserializer).map(Self::from)
        } else {
            Deserialize::deserialize(deserializer).map(|(text, is_json)| Self { text, is_json })
        }
    }
}

/// What a member's parent is told when it finishes a piece of work, or ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    /// The member.
    pub name: Text,
    /// How it came out.
    pub status: ReportStatus,
    /// Its answer or, if it ended badly, its last text.
    pub output: Option<Output>,
    /// Why it ended badly.
    pub error: Option<Failure>,
    /// What it hands over besides, such as its branch.
    pub note: Option<Text>,
    /// What it and its subtree had used by then.
    pub usage: Usage,
}

/// A report as a model reads it, without what would only cost tokens.
#[derive(Serialize)]
pub(crate) struct Brief<'a> {
    name: &'a str,
    status: ReportStatus,
    output: &'a Option<Output>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
}

impl Report {
    pub(crate) fn brief(&self) -> Brief<'_> {
        let Self { name, status, output, error, note, usage } = self;
        let usage = error.as_ref().map(|_| *usage);
        Brief { name, status: *status, output, error: error.as_ref(), note: note.as_deref(), usage }
    }

    /// The report as the text of a piece of mail.
    pub(crate) fn to_mail(&self) -> Text {
        let output = self.output.as_ref().map(Output::to_text).unwrap_or_default();
        if self.error.is_none() && self.note.is_none() {
            return output;
        }
        let error = self.error.as_ref().map(|error| {
            let last = if output.is_empty() { "" } else { " Its last text:" };
            let (turns, plural) = (self.usage.turns, if self.usage.turns == 1 { "" } else { "s" });
            format!("{error}\nIt used {turns} turn{plural} and {} tokens.{last}", self.usage.tokens())
        });
        let parts = [error.as_deref(), Some(&output), self.note.as_deref()];
        parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n").into()
    }
}
