//! A registered lead: its definitions, and the code behind each of its agents.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use troupe_rules::{Definitions, MemberId, State, Text, ToolSpec, briefing};

use crate::{AnyGuardrail, AnyModel, Equipment, TeamKey, Tool, model::Speaker, schema::Schema};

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
    pub patterns: Vec<Text>,
    /// The briefing of its ordinary members, and of the lead.
    pub briefings: [OnceLock<(Text, Arc<[ToolSpec]>)>; 2],
}

impl Lead {
    pub(crate) fn kit(&self, state: &State, id: MemberId) -> Option<&Arc<Kit>> {
        self.kits.get(state[id].agent_index()?)
    }
}

impl Kit {
    pub(crate) fn speaker(&self, team: &TeamKey, state: &State, id: MemberId) -> Speaker {
        let brief = || (briefing::instructions(state, id), briefing::tools(state, id).into());
        let (instructions, tools) = match briefing::is_standard(state, id) {
            true => self.briefings[usize::from(id == MemberId::LEAD)].get_or_init(brief).clone(),
            false => brief(),
        };
        let (member, agent) = (state[id].name().clone(), state[id].agent().clone());
        Speaker {
            team: team.clone(),
            member,
            agent,
            instructions,
            introduction: briefing::introduction(state, id),
            tools,
            memo: Default::default(),
        }
    }
}
