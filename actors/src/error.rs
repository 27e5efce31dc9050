//! Operating errors. A declined command is not one: it is a refusal.

use troupe_rules::{Refusal, Text};
use troupe_store::StoreError;

/// Something that stopped a call from being carried out.
#[derive(Clone, Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A definition can't be used.
    #[error(transparent)]
    Setup(#[from] SetupError),
    /// A name, a cursor or an import is not valid.
    #[error("{0}")]
    Invalid(String),
    /// The tenant has no team of this name.
    #[error("there is no team named `{0}`")]
    UnknownTeam(Text),
    /// The team's lead is not registered with this runtime, so nothing here can run it.
    #[error("no lead named `{0}` is registered; register it with the runtime's builder")]
    UnknownLead(Text),
    /// A call that has no other way to say so was refused.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The runtime is shutting down. Whatever was acknowledged can be resumed.
    #[error("the runtime has shut down; the team can be resumed")]
    ShutDown,
    /// One of Troupe's own invariants broke. Only this team has stopped, and its log is whole.
    #[error("the team `{team}` stopped on a bug in Troupe: {cause}")]
    Broken {
        /// The team.
        team: Text,
        /// What broke.
        cause: String,
    },
}

/// What is wrong with a definition, and how to fix it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("{message}")]
pub struct SetupError {
    /// Where it is, as the keys of a team file and then the entry of a list: `["agents", "lead", "starts", "ghost"]`.
    pub path: Vec<String>,
    /// The cause and the fix.
    pub message: String,
}

/// What a panic said.
pub fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str)).unwrap_or("a panic")
}
