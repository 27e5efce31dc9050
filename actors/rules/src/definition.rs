//! What a team is made of. It is logged with the team, so the rules need nothing else to decide.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Budget, Json, Limits, ModelInfo, TeamTool, Text, ToolSpec, briefing};

/// A lead, every agent that it can reach, and what binds them all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Definitions {
    /// The agents. The first is the lead.
    pub agents: Vec<AgentDef>,
    /// The limits of the whole tree.
    pub limits: Limits,
    /// Each run's budget, unless the run has its own.
    pub budget: Budget,
    /// Whether members share a task board.
    pub board: bool,
    /// Patterns of tools that need approval, whoever calls them.
    pub approve: Vec<Text>,
    /// Patterns of tools that nobody may call.
    pub deny: Vec<Text>,
    /// Where these came from, for whoever must load them again.
    pub origin: Option<Json>,
}

impl Definitions {
    /// Works out what depends on the whole. Call it once, after the last change.
    #[doc(hidden)]
    pub fn measured(mut self) -> Self {
        for index in 0..self.agents.len() {
            self.agents[index].briefing_bytes = briefing::most_bytes(&self, &self.agents[index]) as u64;
        }
        self
    }

    /// The place of the agent with this name.
    #[doc(hidden)]
    pub fn position(&self, name: &str) -> Option<usize> {
        self.agents.iter().position(|agent| *agent.name == *name)
    }

    /// The agent with this name.
    pub fn agent(&self, name: &str) -> Option<&AgentDef> {
        self.position(name).map(|index| &self.agents[index])
    }

    /// The names of an agent's own tools, without those that nobody may call.
    pub(crate) fn permitted_tools<'a>(&'a self, agent: &'a AgentDef) -> impl Iterator<Item = &'a Text> {
        agent.tools.iter().filter(|tool| !tool.is_in(&self.deny)).map(|tool| &tool.spec.name)
    }

    /// The part of a budget over `agent` that can't be used, and why.
    #[doc(hidden)]
    pub fn budget_fault(&self, agent: &AgentDef, budget: Budget) -> Option<(&'static str, String)> {
        if let Some(part) = budget.zero_part() {
            return Some((part, format!("the budget's `{part}` must be positive")));
        }
        let model = budget.usd.and_then(|_| self.unpriced_under(agent))?;
        Some(("usd", format!("a `usd` budget needs a price for the model `{}`; set its `price`", model.name)))
    }

    /// A model with no price that `agent`, or any agent under it, could use.
    fn unpriced_under<'a>(&'a self, agent: &'a AgentDef) -> Option<&'a ModelInfo> {
        let mut unreached: foldhash::HashMap<_, _> = self.agents.iter().map(|agent| (&agent.name, agent)).collect();
        let (mut reached, mut next) = (vec![agent], 0);
        while let Some(&agent) = reached.get(next) {
            reached.extend(agent.children().filter_map(|name| unreached.remove(name)));
            next += 1;
        }
        reached
            .iter()
            .flat_map(|agent| &agent.models)
            .flat_map(|choice| &choice.chain)
            .find(|model| model.price.is_none())
    }
}

/// One agent, without its code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentDef {
    /// Its name.
    pub name: Text,
    /// What those who may start it are told.
    pub description: Text,
    /// What it is told.
    pub instructions: Text,
    /// Its models. The first is the default, and only a specialist's starter can choose another.
    pub models: Vec<ModelChoice>,
    /// Its own tools.
    pub tools: Vec<ToolDef>,
    /// Patterns of the tools that its set-up finds.
    pub toolsets: Vec<Text>,
    /// Patterns of tools that need approval.
    pub approve: Vec<Text>,
    /// The agents that it may start.
    pub starts: Vec<Text>,
    /// The budget of each of its members, with that member's subtree.
    pub budget: Budget,
    /// How far below each of its members the tree may go.
    pub max_depth: Option<u32>,
    /// How many members one run may start under each of its members, counting that member.
    pub max_instances: Option<u32>,
    /// Narrows the team tools that it is offered.
    pub team_tools: Option<Vec<TeamTool>>,
    /// How it starts members.
    pub start_tools: StartTools,
    /// Whether its starter may choose its instructions, tools and model.
    pub dynamic: bool,
    /// Lets it create sub-agents.
    pub subagents: Option<SubAgents>,
    /// Makes it plan work for parallel workers.
    pub fan_out: Option<FanOut>,
    /// The schema of its output.
    pub output: Option<Json>,
    /// Whether guardrails see its tool calls first.
    pub guarded: bool,
    /// Whether each member must be set up before its first turn.
    pub sets_up: bool,
    /// Whether each member hands something over before it reports.
    pub hands_over: bool,
    /// The most bytes that its instructions and tools add to a request.
    pub briefing_bytes: u64,
}

impl AgentDef {
    /// The names of the agents that can be its members' children.
    pub fn children(&self) -> impl Iterator<Item = &Text> {
        self.starts.iter().chain(self.fan_out.as_ref().map(|fan_out| &fan_out.worker))
    }
}

/// A model with its fallbacks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelChoice {
    /// What a starter calls it.
    pub name: Text,
    /// The model, then each one's fallback.
    pub chain: Vec<ModelInfo>,
}

/// One tool, without its code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolDef {
    /// What people call it in lists of tools, where that differs from what a model may call it.
    pub id: Option<Text>,
    /// What a model sees.
    pub spec: ToolSpec,
    /// Whether it may run again after a crash.
    pub repeatable: bool,
    /// Whether every call needs approval, whatever the lists say.
    pub needs_approval: bool,
}

impl ToolDef {
    /// Whether any of `patterns` means this tool.
    pub fn is_in(&self, patterns: &[Text]) -> bool {
        listed(patterns, &self.spec.name) || self.id.as_ref().is_some_and(|id| listed(patterns, id))
    }
}

/// Whether `name` is one of `patterns`, or starts with one that ends in `*`.
pub fn listed(patterns: &[Text], name: &str) -> bool {
    patterns.iter().any(|pattern| pattern.strip_suffix('*').map_or(**pattern == *name, |stem| name.starts_with(stem)))
}

/// How an agent starts members.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StartTools {
    /// With one `start` tool.
    #[default]
    Single,
    /// With a `spawn_<agent>` tool for each agent.
    PerAgent,
}

/// The caps on one member's sub-agents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SubAgents {
    /// How many may have work left. The default is 4.
    pub max_active: u32,
    /// How many may exist that have not ended. The default is 32.
    pub max_retained: u32,
}

impl Default for SubAgents {
    fn default() -> Self {
        Self { max_active: 4, max_retained: 32 }
    }
}

/// How an agent spreads a plan over workers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FanOut {
    /// The workers' agent.
    pub worker: Text,
    /// How many workers may have work at once.
    pub max_parallel: u32,
    /// What a worker's failure means.
    pub on_failure: OnFailure,
}

/// What a fan-out does when a worker ends badly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnFailure {
    /// The others go on, and the synthesis is told.
    #[default]
    Continue,
    /// The others are cancelled, and the planner fails.
    Fail,
}

/// What a member is, beyond its agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Just its agent.
    #[default]
    Member,
    /// A member of a dynamic agent, with what its starter chose.
    Specialist(Box<Choice>),
    /// A child that its parent defined. It shares its parent's agent.
    SubAgent(Box<Choice>, crate::Digest),
    /// A fan-out's worker.
    Worker,
}

impl Role {
    /// What its starter chose, if anything.
    pub fn choice(&self) -> Option<&Choice> {
        match self {
            Self::Specialist(choice) | Self::SubAgent(choice, _) => Some(choice),
            Self::Member | Self::Worker => None,
        }
    }

    /// Whether it is a sub-agent.
    pub fn is_sub_agent(&self) -> bool {
        matches!(self, Self::SubAgent(..))
    }
}

/// What a starter chose for a specialist or a sub-agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Choice {
    /// Added instructions.
    pub instructions: Option<Text>,
    /// Some of the agent's tools. With none chosen it has them all.
    pub tools: Option<Vec<Text>>,
    /// One of the agent's models.
    pub model: Option<Text>,
}
