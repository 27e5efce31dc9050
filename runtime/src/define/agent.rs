//! The builder of one agent.

use std::{fmt, sync::Arc};

use schemars::JsonSchema;
use serde_json::Value;
use troupe_actors::{AnyGuardrail, schema};
use troupe_rules::AgentDef;

use crate::{
    AnyModel, Budget, Equipment, Guardrail, Model, OnFailure, StartTools, SubAgents, TeamTool, Text, Tool,
    tools::{Workspace, Worktrees},
};

/// A definition: instructions, model, tools, budget, and which agents it may start.
///
/// Nothing is checked until its lead is registered, so building one can't fail.
///
/// ```
/// use troupe::{Agent, Budget, tools::Workspace};
///
/// # let model = troupe::testing::Scripted::new([troupe::Reply::say("Done.")]);
/// let workspace = Workspace::open(".")?;
/// let editor = Agent::new("editor", &model)
///     .description("Fixes one file.")
///     .instructions("Make the smallest change that does the task.")
///     .tools([workspace.read_file(), workspace.edit_file()])
///     .approve(["edit_file"])
///     .budget(Budget::new().turns(20));
/// let lead = Agent::new("lead", &model).instructions("Give each file to an editor.").starts([editor]);
/// # troupe::Lead::new(lead).check()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Agent {
    /// All but what is worked out from the fields below.
    pub(super) definition: AgentDef,
    pub(super) models: Vec<(Text, AnyModel)>,
    pub(super) tools: Vec<Tool>,
    pub(super) guardrails: Vec<AnyGuardrail>,
    pub(super) equipment: Vec<Arc<dyn Equipment>>,
    /// Where it works, if that is known.
    pub(super) workspace: Option<Workspace>,
    /// The agents that it was given whole, and not by name.
    pub(super) known: Vec<Agent>,
}

/// An agent, or the name of one that is defined elsewhere under the same lead.
#[derive(Clone, Debug)]
pub struct AgentRef(Text, Option<Box<Agent>>);

impl From<Agent> for AgentRef {
    fn from(agent: Agent) -> Self {
        Self(agent.definition.name.clone(), Some(Box::new(agent)))
    }
}

impl From<&str> for AgentRef {
    fn from(name: &str) -> Self {
        Self(name.into(), None)
    }
}

/// How an agent spreads a plan over parallel workers.
#[derive(Clone, Debug)]
#[must_use]
pub struct FanOut {
    worker: AgentRef,
    max_parallel: u32,
    on_failure: OnFailure,
}

impl FanOut {
    /// Runs three members of `worker` at a time, and goes on if one fails.
    pub fn new(worker: impl Into<AgentRef>) -> Self {
        Self { worker: worker.into(), max_parallel: 3, on_failure: OnFailure::Continue }
    }

    /// Sets how many workers may have work at once.
    pub fn max_parallel(self, max_parallel: u32) -> Self {
        Self { max_parallel, ..self }
    }

    /// Sets what a worker's failure means.
    pub fn on_failure(self, on_failure: OnFailure) -> Self {
        Self { on_failure, ..self }
    }
}

impl Agent {
    /// An agent that uses `model`. Its name has at most 48 letters, digits, `_` and `-`.
    pub fn new(name: &str, model: &(impl Model + Clone)) -> Self {
        let (tools, guardrails, equipment, known) = Default::default();
        let definition = AgentDef { name: name.into(), ..AgentDef::default() };
        Self {
            definition,
            models: vec![("default".into(), AnyModel::new(model.clone()))],
            tools,
            guardrails,
            equipment,
            workspace: None,
            known,
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    fn with(mut self, change: impl FnOnce(&mut AgentDef)) -> Self {
        change(&mut self.definition);
        self
    }

    /// Sets what its model is told first.
    pub fn instructions(self, instructions: impl Into<Text>) -> Self {
        self.with(|agent| agent.instructions = instructions.into())
    }

    /// Sets what those who may start it are told of it.
    pub fn description(self, description: impl Into<Text>) -> Self {
        self.with(|agent| agent.description = description.into())
    }

    /// Adds a tool.
    pub fn tool(self, tool: Tool) -> Self {
        self.tools([tool])
    }

    /// Adds tools.
    pub fn tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// Adds something that each of its members is set up with, such as a tool server or a worktree.
    pub fn equipment(mut self, equipment: impl Equipment) -> Self {
        self.equipment.push(Arc::new(equipment));
        self
    }

    /// Gives each of its members a git worktree and branch, and gives `merge` to the agents that start it.
    ///
    /// Take its file tools and shell from [`Worktrees::workspace`], so that they work there.
    pub fn worktrees(self, worktrees: &Worktrees) -> Self {
        self.works_in(worktrees.workspace().clone()).equipment(worktrees.clone())
    }

    pub(crate) fn works_in(self, workspace: Workspace) -> Self {
        Self { workspace: Some(workspace), ..self }
    }

    /// Makes calls of these tools, team tools too, park their member until an operator decides. A name may end in `*`.
    pub fn approve(self, tools: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        self.with(|agent| agent.approve.extend(tools.into_iter().map(Into::into)))
    }

    /// Adds a guardrail. They rule in the order that they were added, after the lead's.
    pub fn guardrail(mut self, guardrail: impl Guardrail) -> Self {
        self.guardrails.push(AnyGuardrail::new(guardrail));
        self
    }

    /// Lets it start these agents, given whole or by name. Its own name allows recursion.
    pub fn starts(mut self, agents: impl IntoIterator<Item = impl Into<AgentRef>>) -> Self {
        for agent in agents {
            let name = self.learn(agent.into());
            self.definition.starts.push(name);
        }
        self
    }

    fn learn(&mut self, AgentRef(name, agent): AgentRef) -> Text {
        self.known.extend(agent.map(|agent| *agent));
        name
    }

    /// Sets the budget of each of its members, with that member's subtree. It spans runs.
    pub fn budget(self, budget: Budget) -> Self {
        self.with(|agent| agent.budget = budget)
    }

    /// Bounds how far below each of its members the tree may go. The team's limit still holds.
    pub fn max_depth(self, levels: u32) -> Self {
        self.with(|agent| agent.max_depth = Some(levels))
    }

    /// Bounds how many members one run may start under each of its members, counting that member.
    pub fn max_instances(self, members: u32) -> Self {
        self.with(|agent| agent.max_instances = Some(members))
    }

    /// Offers it only these of the team tools that it could use.
    pub fn team_tools(self, tools: impl IntoIterator<Item = TeamTool>) -> Self {
        self.with(|agent| agent.team_tools = Some(tools.into_iter().collect()))
    }

    /// Chooses between one `start` tool and a `spawn_<agent>` tool for each agent.
    pub fn start_tools(self, start_tools: StartTools) -> Self {
        self.with(|agent| agent.start_tools = start_tools)
    }

    /// Makes it a specialist: its starter may add instructions, and choose among its tools and models.
    pub fn dynamic(self) -> Self {
        self.with(|agent| agent.dynamic = true)
    }

    /// Replaces its model by named ones that a specialist's starter chooses among. The first is the default.
    pub fn models<M: Model>(mut self, models: impl IntoIterator<Item = (impl Into<Text>, M)>) -> Self {
        self.models = models.into_iter().map(|(name, model)| (name.into(), AnyModel::new(model))).collect();
        self
    }

    /// Lets it create sub-agents, under these caps.
    pub fn subagents(self, caps: SubAgents) -> Self {
        self.with(|agent| agent.subagents = Some(caps))
    }

    /// Makes it plan tasks for parallel workers, and then write their synthesis. `plan` is then its one tool.
    pub fn fan_out(mut self, FanOut { worker, max_parallel, on_failure }: FanOut) -> Self {
        let worker = self.learn(worker);
        self.with(|agent| agent.fan_out = Some(troupe_rules::FanOut { worker, max_parallel, on_failure }))
    }

    /// Makes it end its work by passing a `T` to `finish`.
    pub fn output<T: JsonSchema>(self) -> Self {
        self.output_schema(schema::of::<T>())
    }

    /// Makes it end its work by passing a value that fits this JSON Schema to `finish`.
    pub fn output_schema(self, schema: Value) -> Self {
        self.with(|agent| agent.output = Some(schema.into()))
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("name", &self.name()).field("tools", &self.tools).finish_non_exhaustive()
    }
}
