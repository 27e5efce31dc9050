//! A registered lead: its definitions, and the code behind each of its agents.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use futures_util::future::BoxFuture;
use troupe_rules::{Definitions, MemberId, State, Text, ToolDef, ToolSpec, briefing};

use crate::{AnyGuardrail, AnyModel, Context, Tool, ToolError, model::Speaker, schema::Schema};

/// A lead with all the agents that it can reach.
pub struct Lead {
    /// What is logged with each team.
    pub definitions: Arc<Definitions>,
    /// The code of each agent, in the order of the definitions.
    pub kits: Vec<Arc<Kit>>,
}

/// The code of one agent.
#[derive(Default)]
pub struct Kit {
    /// Each model choice, with its fallbacks.
    pub models: Vec<Vec<AnyModel>>,
    /// Its tools, with their compiled schemas.
    pub tools: HashMap<Text, (Tool, Schema)>,
    /// The compiled parameters of `finish`.
    pub finish: Option<Schema>,
    /// Its guardrails, in order.
    pub guardrails: Vec<AnyGuardrail>,
    /// What each of its members is set up with.
    pub equipment: Vec<Arc<dyn Equipment>>,
    /// The entries of `approve` and `deny` that may mean a tool that a set-up finds.
    pub guards: Vec<Text>,
    /// The briefing of its ordinary members, and of the lead.
    pub briefings: [OnceLock<(Text, Arc<[ToolSpec]>)>; 2],
}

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
    fn check_guards<'a>(&'a self, _guards: &'a [Text]) -> BoxFuture<'a, Result<(), ToolError>> {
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

impl Lead {
    pub(crate) fn kit(&self, state: &State, id: MemberId) -> Option<&Arc<Kit>> {
        self.kits.get(state[id].agent_index()?)
    }
}

impl Kit {
    pub(crate) fn speaker(&self, state: &State, id: MemberId) -> Speaker {
        let brief = || (briefing::instructions(state, id), briefing::tools(state, id).into());
        let (instructions, tools) = match briefing::is_standard(state, id) {
            true => self.briefings[usize::from(id == MemberId::LEAD)].get_or_init(brief).clone(),
            false => brief(),
        };
        let (member, agent) = (state[id].name().clone(), state[id].agent().clone());
        Speaker {
            member,
            agent,
            instructions,
            introduction: briefing::introduction(state, id),
            tools,
            memo: Default::default(),
        }
    }
}
