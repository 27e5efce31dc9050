//! Refusals: values that say why a command was declined, and what is allowed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Digest, size};

/// A declined command. It changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "status", rename = "refused")]
#[error("{code}: {message}")]
#[non_exhaustive]
pub struct Refusal {
    /// Why, for programs.
    pub code: Code,
    /// Why, and what is allowed.
    pub message: String,
}

/// Why a command was declined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    /// The agent is not one that the caller may start.
    UnknownAgent,
    /// The tree may go no deeper.
    DepthLimit,
    /// No more members may be started.
    InstanceLimit,
    /// Too many members have work left.
    ConcurrencyCap,
    /// A budget can't cover the work.
    BudgetExceeded,
    /// A choice for a specialist or a sub-agent is not allowed.
    InvalidDefinition,
    /// The team has been closed.
    TeamClosed,
    /// No member has that name.
    UnknownMember,
    /// The member has ended, or is closing.
    MemberEnded,
    /// The caller named itself.
    #[serde(rename = "self")]
    Oneself,
    /// The recipient's mailbox is full.
    MailboxFull,
    /// The caller may not do that.
    Forbidden,
    /// An input is past its size limit.
    TooLarge,
    /// Nobody could ever let the ask or the wait finish.
    WouldDeadlock,
    /// No such question was put to the caller.
    UnknownAsk,
    /// The question has been answered.
    AlreadyReplied,
    /// The question timed out or was cancelled.
    AskClosed,
    /// The arguments are malformed.
    InvalidRequest,
    /// It clashes with something that exists.
    Conflict,
    /// The operator can't ask the lead. A prompt does that.
    Lead,
    /// The key was used for other arguments.
    IdempotencyKeyReused,
    /// The team could not be reached. Nothing was recorded.
    Busy,
    /// The call may have been recorded. It is safe to retry with the same key.
    OutcomeUnknown,
    /// No approval has that id.
    UnknownApproval,
    /// The approval has been decided.
    AlreadyDecided,
    /// The call that needed approval was cancelled.
    ApprovalClosed,
    /// A guardrail refused the call.
    Guardrail,
    /// No task has that id.
    UnknownTask,
    /// The task is not open.
    AlreadyClaimed,
    /// Tasks that block this one are not done.
    TaskBlocked,
}

impl Code {
    /// A refusal with this code.
    pub fn because(self, message: impl fmt::Display) -> Refusal {
        // Messages quote what callers wrote, which can be of any size.
        Refusal { code: self, message: size::prefix(&message.to_string(), 2000).into() }
    }

    pub(crate) fn refuse<T>(self, message: impl fmt::Display) -> Result<T, Refusal> {
        Err(self.because(message))
    }
}

/// Shows each of these enums as it is named in JSON.
macro_rules! display_as_json_name {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )*};
}
pub(crate) use display_as_json_name;

display_as_json_name!(Code);

/// Refuses `text` if it is longer than `most` bytes.
pub(crate) fn within(what: &str, text: &str, most: usize) -> Result<(), Refusal> {
    if text.len() > most {
        return Code::TooLarge.refuse(format!("{what} has {} bytes, and the limit is {most}", text.len()));
    }
    Ok(())
}

/// Refuses a principal or an idempotency key that is too large.
pub fn check_key(principal: &str, key: &str) -> Result<(), Refusal> {
    within("the principal", principal, size::KEY_BYTES)?;
    within("the idempotency key", key, size::KEY_BYTES)
}

/// Refuses a call that has the key of an earlier one, and other arguments.
pub fn check_repeat(key: &str, first: Digest, again: Digest) -> Result<(), Refusal> {
    if first != again {
        return Code::IdempotencyKeyReused.refuse(format!("the key `{key}` was used for a call with other arguments"));
    }
    Ok(())
}

/// Refuses a prompt, task or message that is blank or too large.
pub(crate) fn sendable(what: &str, text: &str) -> Result<(), Refusal> {
    if text.trim().is_empty() {
        return Code::InvalidRequest.refuse(format!("{what} is empty"));
    }
    within(what, text, size::TEXT_BYTES)
}

/// The first few of `names`, for a message.
pub(crate) fn some_of(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter();
    let first: Vec<String> = names.by_ref().take(20).map(|name| name.as_ref().to_owned()).collect();
    match (first.is_empty(), names.next()) {
        (true, _) => "none".into(),
        (false, None) => first.join(", "),
        (false, Some(_)) => first.join(", ") + " and more",
    }
}
