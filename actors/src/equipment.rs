//! What a member is set up with before its first turn.

use futures_util::future::BoxFuture;
use troupe_rules::{Text, ToolDef};

use crate::{Context, Tool, ToolError};

/// Something that each member of an agent needs before its first turn, such as a tool server or a worktree.
///
/// Any of these calls may be repeated after a crash.
pub trait Equipment: Send + Sync + 'static {
    /// Prepares one member. It is tried five times, and what it returns is logged and holds for the member's life.
    fn set_up(&self, context: Context) -> BoxFuture<'_, Result<Equipped, ToolError>>;

    /// The code of a tool that a set-up found, in this process or an earlier one, if it is one of this equipment's.
    fn tool(&self, _found: &ToolDef) -> Option<Tool> {
        None
    }

    /// Patterns of the ids of the tools that a set-up may find.
    fn toolsets(&self) -> Vec<Text> {
        Vec::new()
    }

    /// Fails a set-up if one of these entries of `approve` and `deny` is meant for its tools, and matches none of them.
    fn check_patterns<'a>(&'a self, _patterns: &'a [Text]) -> BoxFuture<'a, Result<(), ToolError>> {
        Box::pin(async { Ok(()) })
    }

    /// Stops what it has started, when a runtime shuts down. Another runtime may go on to use it.
    fn shut_down(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    /// Whether [`Equipment::hand_over`] has anything to do.
    fn hands_over(&self) -> bool {
        false
    }

    /// Prepares a member's report, and returns a note for it.
    fn hand_over(&self, _context: Context) -> BoxFuture<'_, Result<Option<String>, ToolError>> {
        Box::pin(async { Ok(None) })
    }
}

/// What a set-up gave a member.
#[derive(Clone, Debug, Default)]
pub struct Equipped {
    /// More tools.
    pub tools: Vec<ToolDef>,
    /// A note for its reports, until a hand-over gives another.
    pub note: Option<String>,
}
