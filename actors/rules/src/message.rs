//! What passes between a member and its model.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CallId, Json, Millis, Price, Text, Tokens, json};

/// One message of a conversation. The instructions are apart from these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// A prompt, a task or mail.
    User(Text),
    /// What the model said. A `Tool` message for each of its calls follows it, in order.
    Assistant(Arc<Reply>),
    /// The result of one tool call.
    Tool {
        /// The call that it answers.
        call: CallId,
        /// The result.
        result: Text,
    },
}

impl Message {
    /// A user's message.
    pub fn user(text: impl Into<Text>) -> Self {
        Self::User(text.into())
    }

    /// A model's plain answer.
    pub fn assistant(text: impl Into<Text>) -> Self {
        Self::Assistant(Arc::new(Reply::say(text)))
    }

    /// The message's text, without any tool calls.
    pub fn text(&self) -> &str {
        match self {
            Self::User(text) | Self::Tool { result: text, .. } => text,
            Self::Assistant(reply) => &reply.text,
        }
    }

    /// The most bytes that it adds to a request.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Assistant(reply) => reply.bytes(),
            other => FRAME_BYTES + other.text().len(),
        }
    }
}

/// Room for the role, ids and marks that a provider puts around a message or a call.
pub(crate) const FRAME_BYTES: usize = 64;

/// A model's answer to one request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// What it said, without its reasoning.
    pub text: Text,
    /// The tools that it called.
    pub calls: Vec<ToolCall>,
    /// Why it stopped.
    pub finish: Finish,
    /// What the provider counted. Without it the turn is charged at an estimate.
    pub tokens: Option<Tokens>,
    /// Reasoning and signatures, which only the model that made them gets back.
    pub reasoning: Option<Reasoning>,
}

impl Reply {
    /// A plain answer.
    pub fn say(text: impl Into<Text>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A reply that calls one tool.
    pub fn call(tool: impl Into<Text>, arguments: Value) -> Self {
        Self::default().and_call(tool, arguments)
    }

    /// Adds a tool call.
    pub fn and_call(mut self, tool: impl Into<Text>, arguments: Value) -> Self {
        self.calls.push(ToolCall::new(tool, json::to_text(&arguments)));
        self
    }

    /// Sets the tokens that the provider counted.
    pub fn using(self, tokens: Tokens) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    /// Sets why the model stopped.
    pub fn finished(self, finish: Finish) -> Self {
        Self { finish, ..self }
    }

    /// The most bytes that it adds to a request.
    pub fn bytes(&self) -> usize {
        let calls = self.calls.iter().map(|call| FRAME_BYTES + call.tool.len() + call.arguments.len());
        let reasoning = self.reasoning.as_ref().map_or(0, |reasoning| reasoning.data.as_str().len());
        FRAME_BYTES + self.text.len() + calls.sum::<usize>() + reasoning
    }
}

/// A model's call of one tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Troupe's own id, given when the reply is recorded.
    pub id: CallId,
    /// The tool's name.
    pub tool: Text,
    /// JSON text. Once recorded it always parses: arguments that did not are replaced by `{}`.
    pub arguments: Text,
    /// Why the call can't be run, which becomes its result.
    pub invalid: Option<Text>,
}

impl ToolCall {
    /// A call with the arguments as the model wrote them.
    pub fn new(tool: impl Into<Text>, arguments: impl Into<Text>) -> Self {
        Self { id: CallId::default(), tool: tool.into(), arguments: arguments.into(), invalid: None }
    }
}

/// What a provider wants back with a reply and its calls, in a shape that only its adapter knows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reasoning {
    /// Names the endpoint and model that made it. It is stored, so it must hold no key.
    pub origin: Text,
    /// The fields to send back.
    pub data: Json,
}

/// Why a model stopped writing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    /// It was done.
    #[default]
    Stop,
    /// It reached the output cap.
    Length,
    /// The provider's content filter stopped it.
    Filtered,
}

/// A tool as a model sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    /// At most 64 letters, digits, `_` and `-`.
    pub name: Text,
    /// What it does.
    pub description: Text,
    /// The JSON Schema of its arguments, an object.
    pub parameters: Json,
}

impl ToolSpec {
    pub(crate) fn bytes(&self) -> usize {
        FRAME_BYTES + self.name.len() + self.description.len() + self.parameters.as_str().len()
    }
}

/// What Troupe must know of a model to budget, retry and compact for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelInfo {
    /// The model's name.
    pub name: Text,
    /// Its window. With none, nothing is ever cut or compacted.
    pub context_tokens: Option<u64>,
    /// The output cap of each request.
    pub max_output_tokens: u64,
    /// Its price, which a `usd` budget needs.
    pub price: Option<Price>,
    /// Further attempts after a passing fault.
    pub retries: u32,
}

impl ModelInfo {
    /// A model with a window of 128,000 tokens, an output cap of 8,192, no price and 6 retries.
    pub fn new(name: impl Into<Text>) -> Self {
        Self { name: name.into(), context_tokens: Some(128_000), max_output_tokens: 8192, price: None, retries: 6 }
    }
}

/// Why an attempt at a turn gave no reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ModelError {
    /// What Troupe does about it.
    pub kind: ModelErrorKind,
    /// The cause and, where there is one, the fix. It is stored, so it must hold no key.
    pub message: Text,
    /// How long the server asked to be left alone.
    pub retry_after_ms: Option<Millis>,
    /// What the attempt may have cost.
    pub cost: Cost,
}

impl ModelError {
    /// An error that cost nothing.
    pub fn new(kind: ModelErrorKind, message: impl Into<Text>) -> Self {
        Self { kind, message: message.into(), retry_after_ms: None, cost: Cost::Nothing }
    }

    /// Adds the server's retry hint.
    pub fn retry_after(self, delay: Duration) -> Self {
        Self { retry_after_ms: Some(delay.into()), ..self }
    }

    /// Sets what the attempt may have cost.
    pub fn costing(self, cost: Cost) -> Self {
        Self { cost, ..self }
    }
}

/// The kinds of model error, by what Troupe does about them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ModelErrorKind {
    /// A fault that may pass. The turn is retried with backoff, then on the fallback model.
    Passing,
    /// A refusal that teaches nothing. The member fails.
    Rejected,
    /// The key was refused. The run stops, and can be resumed.
    KeyRefused,
    /// The quota is spent. The run stops, and can be resumed.
    QuotaSpent,
    /// The request was too large. The conversation is compacted.
    Overflow {
        /// The real window, if the server named it.
        context_tokens: Option<u64>,
    },
    /// The adapter learnt how this server wants to be asked. The turn is retried at once.
    Learnt,
    /// The model wrote something unusable. It is told the message, and the turn is retried.
    Slip,
    /// Nothing was sent, because the endpoint is cooling down. The member gives up its slot until the error's retry
    /// hint has passed, and uses no retry.
    Cooling,
}

/// What a failed attempt may have cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cost {
    /// The provider rejected the request, or never got it.
    Nothing,
    /// The provider may have worked on it. It is charged at its worst case.
    Unknown,
    /// The provider counted these tokens.
    Counted(Tokens),
}

/// What a turn is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// The member's own work.
    Work,
    /// A summary that compacts the conversation.
    Summary,
}
