//! A way for tests to see every commit, and to inject a fault just after it.

use troupe_rules::{CallId, MemberId, Offset, Record, State, ToolDef};

use crate::{Request, TeamKey};

/// Sees each commit once it is durable, before anything is acknowledged or acted on.
pub trait Observer: Send + Sync + 'static {
    /// `state` is the live state after `records`. It runs inside the team's actor, so it must be quick.
    fn committed(&self, team: &TeamKey, state: &State, records: &[Record]) -> Injection;

    /// A model is about to be sent `request`, for the attempt that began at `attempt`. Guardrails have not seen it.
    fn requesting(&self, team: &TeamKey, attempt: Offset, request: &Request);

    /// A tool is about to run, for the duty that began at `duty`.
    fn running(&self, team: &TeamKey, duty: Offset, call: CallId, tool: &ToolDef);
}

/// A fault to inject after a commit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Injection {
    /// No fault.
    #[default]
    None,
    /// Kills these members' actors, just after the commit has been acted on.
    KillMembers(Vec<MemberId>),
    /// Kills the team's actor, so that the commit is written but not acted on.
    KillTeam,
    /// Stops the whole runtime there, as if its process had died.
    Halt,
}
