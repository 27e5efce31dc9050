//! The tables and keys of a team file.

use std::{collections::BTreeMap, fmt, path::PathBuf, time::Duration};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor, value::MapAccessDeserializer},
};
use serde_json::{Map, Value};

use super::mcp::McpTable;
use crate::{
    Budget, Limits, OnFailure, SetupError, StartTools, SubAgents, Talk, TeamTool,
    define::{at, repeated},
    openai::{Settings, duration},
};

/// The most agents, models or tools in a file, and the most entries in a list at its top.
const ENTRIES: usize = 256;

/// The whole file.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Team {
    pub(super) lead: Option<String>,
    pub(super) workspace: Option<PathBuf>,
    pub(super) worktrees: Option<PathBuf>,
    pub(super) allow: Vec<String>,
    pub(super) protect: Vec<String>,
    pub(super) board: bool,
    pub(super) approve: Vec<String>,
    pub(super) deny: Vec<String>,
    pub(super) shell: super::shell::ShellTable,
    pub(super) limits: LimitsTable,
    pub(super) budget: BudgetTable,
    pub(super) models: BTreeMap<String, Settings>,
    pub(super) tools: BTreeMap<String, ToolTable>,
    pub(super) mcp: BTreeMap<String, McpTable>,
    pub(super) agents: BTreeMap<String, AgentTable>,
    pub(super) access: Vec<super::access::AccessTable>,
}

impl Team {
    /// The variables that a model's key may be read from.
    pub(super) fn key_variables(&self) -> impl Iterator<Item = &str> {
        self.models.values().filter_map(|model| model.api_key_env.as_deref()).chain(["OPENAI_API_KEY"])
    }

    /// Refuses too many entries, and repeats in the lists where the builders would let them pass.
    pub(super) fn check_counts(&self) -> Result<(), SetupError> {
        let lists =
            [("allow", &self.allow), ("protect", &self.protect), ("approve", &self.approve), ("deny", &self.deny)];
        let tables = [
            ("agents", self.agents.len()),
            ("models", self.models.len()),
            ("tools", self.tools.len()),
            ("mcp", self.mcp.len()),
            ("access", self.access.len()),
        ];
        let mut counts = tables.into_iter().chain(lists.map(|(key, list)| (key, list.len())));
        if let Some((key, count)) = counts.find(|(_, count)| *count > ENTRIES) {
            return Err(at([key], format!("`{key}` has {count} entries, above the limit of {ENTRIES}; remove some")));
        }
        for (key, list) in lists {
            once_each(&[], key, repeated(list.iter()))?;
        }
        for (name, agent) in &self.agents {
            let (table, team_tools) = (["agents", name], agent.team_tools.iter().flatten());
            once_each(&table, "tools", repeated(agent.tools.iter()))?;
            once_each(&table, "approve", repeated(agent.approve.iter()))?;
            once_each(&table, "team_tools", repeated(team_tools.map(|tool| tool.name())))?;
        }
        Ok(())
    }
}

fn once_each(table: &[&str], key: &str, twice: Option<&str>) -> Result<(), SetupError> {
    twice.map_or(Ok(()), |twice| {
        Err(at(table.iter().copied().chain([key, twice]), format!("`{twice}` is in `{key}` twice; list it once")))
    })
}

/// `[agents.NAME]`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AgentTable {
    pub(super) instructions: String,
    #[serde(default)]
    pub(super) description: String,
    pub(super) model: Option<String>,
    pub(super) models: Option<Vec<String>>,
    pub(super) starts: Option<Vec<String>>,
    #[serde(default)]
    pub(super) tools: Vec<String>,
    #[serde(default)]
    pub(super) approve: Vec<String>,
    #[serde(default)]
    pub(super) budget: BudgetTable,
    pub(super) max_depth: Option<u32>,
    pub(super) max_instances: Option<u32>,
    pub(super) team_tools: Option<Vec<TeamTool>>,
    #[serde(default)]
    pub(super) start_tools: StartTools,
    #[serde(default)]
    pub(super) dynamic: bool,
    #[serde(default, deserialize_with = "sub_agents")]
    pub(super) subagents: Option<SubAgents>,
    pub(super) fan_out: Option<FanOutTable>,
    pub(super) output: Option<Map<String, Value>>,
    pub(super) workspace: Option<PathBuf>,
    #[serde(default)]
    pub(super) worktree: bool,
}

/// An agent's `fan_out`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, like { worker = \"researcher\" }")]
pub(super) struct FanOutTable {
    pub(super) worker: String,
    pub(super) max_parallel: Option<u32>,
    #[serde(default)]
    pub(super) on_failure: OnFailure,
}

/// `[tools.NAME]`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ToolTable {
    pub(super) description: String,
    pub(super) command: Vec<String>,
    #[serde(default)]
    pub(super) parameters: Map<String, Value>,
    #[serde(default)]
    pub(super) env: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) dir: PathBuf,
    #[serde(default)]
    pub(super) repeatable: bool,
    #[serde(default, deserialize_with = "duration")]
    pub(super) timeout: Option<Duration>,
}

/// `[limits]`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LimitsTable {
    max_depth: Option<u32>,
    max_instances: Option<u32>,
    max_concurrent: Option<u32>,
    max_active: Option<u32>,
    mailbox: Option<u32>,
    #[serde(default, deserialize_with = "duration")]
    ask_timeout: Option<Duration>,
    #[serde(default, deserialize_with = "duration")]
    wait_timeout: Option<Duration>,
    talk: Option<Talk>,
    max_crashes: Option<u32>,
}

impl From<&LimitsTable> for Limits {
    fn from(table: &LimitsTable) -> Self {
        Self::new()
            .set(table.max_depth, Self::max_depth)
            .set(table.max_instances, Self::max_instances)
            .set(table.max_concurrent, Self::max_concurrent)
            .set(table.max_active, Self::max_active)
            .set(table.mailbox, Self::mailbox)
            .set(table.ask_timeout, Self::ask_timeout)
            .set(table.wait_timeout, Self::wait_timeout)
            .set(table.talk, Self::talk)
            .set(table.max_crashes, Self::max_crashes)
    }
}

/// `[budget]`, or an agent's `budget`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, like { turns = 50, usd = 2.0 }")]
pub(super) struct BudgetTable {
    turns: Option<u64>,
    tokens: Option<u64>,
    usd: Option<f64>,
    #[serde(default, deserialize_with = "duration")]
    time: Option<Duration>,
}

impl From<&BudgetTable> for Budget {
    fn from(table: &BudgetTable) -> Self {
        Self::new()
            .set(table.turns, Self::turns)
            .set(table.tokens, Self::tokens)
            .set(table.usd, Self::usd)
            .set(table.time, Self::time)
    }
}

/// Lets a key that is left out keep its builder's default, so that no default is written twice.
pub(super) trait Set: Sized {
    fn set<V>(self, value: Option<V>, setter: impl FnOnce(Self, V) -> Self) -> Self {
        match value {
            Some(value) => setter(self, value),
            None => self,
        }
    }
}

impl<B> Set for B {}

fn sub_agents<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SubAgents>, D::Error> {
    struct FlagOrCaps;

    impl<'de> Visitor<'de> for FlagOrCaps {
        type Value = Option<SubAgents>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("true, or a table like { max_active = 4, max_retained = 32 }")
        }

        fn visit_bool<E>(self, on: bool) -> Result<Self::Value, E> {
            Ok(on.then(SubAgents::default))
        }

        fn visit_map<A: MapAccess<'de>>(self, caps: A) -> Result<Self::Value, A::Error> {
            SubAgents::deserialize(MapAccessDeserializer::new(caps)).map(Some)
        }
    }

    deserializer.deserialize_any(FlagOrCaps)
}
