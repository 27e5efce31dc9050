//! The tools that the rules themselves carry out, and who is offered which.

use serde::{Deserialize, Serialize};

use crate::{AgentDef, Definitions, Role, definition::listed};

/// The start of the name of a tool that starts one agent.
pub const SPAWN_PREFIX: &str = "spawn_";

macro_rules! team_tools {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// A tool for working with other members.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum TeamTool {
            $($(#[$doc])* $variant,)*
        }

        impl TeamTool {
            /// Every team tool, in the order that they are offered.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name that a model calls it by.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The team tool with this name.
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

team_tools! {
    /// Starts a member.
    Start = "start",
    /// Sends a message.
    Send = "send",
    /// Asks a question and waits for its answer.
    Ask = "ask",
    /// Answers a question.
    Reply = "reply",
    /// Waits for members' reports.
    Wait = "wait",
    /// Asks for a notice when a member next reports.
    Monitor = "monitor",
    /// Ends a child and its subtree at once.
    Cancel = "cancel",
    /// Ends a child when its work is done.
    Close = "close",
    /// Defines and starts a child.
    CreateSubAgent = "create_sub_agent",
    /// Hands tasks to a fan-out's workers.
    Plan = "plan",
    /// Ends a piece of work with a typed value.
    Finish = "finish",
    /// Adds a task to the board.
    TaskCreate = "task_create",
    /// Takes a task.
    TaskClaim = "task_claim",
    /// Changes a task's status.
    TaskUpdate = "task_update",
    /// Reads the board.
    TaskList = "task_list",
    /// Posts to the board.
    Post = "post",
    /// Reads the rest of a result that was cut.
    ReadOutput = "read_output",
}

impl TeamTool {
    /// Whether a call of it can stay open while later calls of the same reply go on.
    pub(crate) fn can_block(self) -> bool {
        matches!(self, Self::Ask | Self::Wait | Self::CreateSubAgent | Self::Plan)
    }

    /// Whether a member may use it. `read_output` is never refused, since it reads only the caller's own log.
    pub(crate) fn is_offered(self, definitions: &Definitions, agent: &AgentDef, role: &Role, is_lead: bool) -> bool {
        let plain = matches!(role, Role::Member);
        let starts = plain && !agent.starts.is_empty();
        let creates = plain && agent.subagents.is_some();
        let social = matches!(role, Role::Member | Role::Specialist(_)) && agent.fan_out.is_none();
        let has_peers = social && (starts || !is_lead);
        let usable = match self {
            Self::ReadOutput => return true,
            Self::Finish => return agent.output.is_some() && !role.is_sub_agent(),
            Self::Plan => return plain && agent.fan_out.is_some(),
            Self::Start => starts,
            Self::CreateSubAgent => creates,
            Self::Cancel | Self::Close => starts || creates,
            Self::Send => has_peers || creates || role.is_sub_agent(),
            Self::Wait => has_peers || creates,
            Self::Ask | Self::Reply | Self::Monitor => has_peers,
            Self::TaskCreate | Self::TaskClaim | Self::TaskUpdate | Self::TaskList | Self::Post => {
                social && definitions.board
            }
        };
        usable
            && agent.team_tools.as_ref().is_none_or(|narrowed| narrowed.contains(&self))
            && !listed(&definitions.deny, self.name())
    }
}
