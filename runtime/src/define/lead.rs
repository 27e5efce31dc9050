//! A lead with what binds its whole tree, and turning that into what the actors run.

use std::{collections::VecDeque, path::Path, sync::Arc};

use serde_json::Value;
use troupe_actors::{AnyGuardrail, Kit, schema::Schema};
use troupe_rules::{AgentDef, Definitions, ModelChoice, briefing};

use super::{
    check::{self, at},
    merging::add_merge,
};
use crate::{Agent, AnyModel, Budget, Guardrail, Limits, Model, SetupError, Text, Tool};

/// The most models in one chain of fallbacks.
pub(crate) const CHAIN: usize = 16;

/// A lead's agent, with the limits, budget and policies of its teams. An [`Agent`] converts to one with the defaults.
///
/// ```
/// use troupe::{Agent, Budget, Lead, Limits};
///
/// # let model = troupe::testing::Scripted::new([troupe::Reply::say("Done.")]);
/// let reviewer = Agent::new("reviewer", &model).starts(["reviewer"]);
/// let lead = Lead::new(Agent::new("lead", &model).starts([reviewer]))
///     .limits(Limits::new().max_depth(2).max_instances(40))
///     .budget(Budget::new().tokens(2_000_000))
///     .deny(["shell"]);
/// lead.check()?;
/// # Ok::<(), troupe::SetupError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Lead {
    /// The lead first.
    agents: Vec<Agent>,
    guardrails: Vec<AnyGuardrail>,
    /// All but the agents.
    definitions: Definitions,
}

impl From<Agent> for Lead {
    fn from(agent: Agent) -> Self {
        Self::new(agent)
    }
}

impl Lead {
    /// A lead with the default limits, and a budget of 100 turns for each run.
    pub fn new(agent: Agent) -> Self {
        Self { agents: vec![agent], guardrails: Vec::new(), definitions: Definitions::default() }
    }

    /// The name of the lead's agent, which it is registered under.
    pub fn name(&self) -> &str {
        self.agents[0].name()
    }

    /// Defines agents that others start by name.
    pub fn agents(mut self, agents: impl IntoIterator<Item = Agent>) -> Self {
        self.agents.extend(agents);
        self
    }

    /// Sets the limits of the whole tree.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.definitions.limits = limits;
        self
    }

    /// Sets each run's budget.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.definitions.budget = budget;
        self
    }

    /// Gives the members a task board.
    pub fn board(mut self) -> Self {
        self.definitions.board = true;
        self
    }

    /// Makes calls of these tools need approval, whoever makes them. A name may end in `*`.
    pub fn approve(mut self, tools: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        self.definitions.approve.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Takes these tools from every member. A name may end in `*`.
    pub fn deny(mut self, tools: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        self.definitions.deny.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Adds a guardrail for every member.
    pub fn guardrail(mut self, guardrail: impl Guardrail) -> Self {
        self.guardrails.push(AnyGuardrail::new(guardrail));
        self
    }

    /// Logs a note of where these definitions came from, which [`Team::origin`](crate::Team::origin) gives back.
    pub fn origin(mut self, origin: Value) -> Self {
        self.definitions.origin = Some(origin.into());
        self
    }

    /// Checks everything that registering it would.
    pub fn check(&self) -> Result<(), SetupError> {
        self.clone().build().map(drop)
    }

    pub(crate) fn build(self) -> Result<troupe_actors::Lead, SetupError> {
        self.build_with(|tool| tool)
    }

    /// Builds it to run on a store in this folder.
    pub(crate) fn build_for(self, store_dir: Option<&Path>) -> Result<troupe_actors::Lead, SetupError> {
        self.build_with(|tool| tool.fitted(store_dir))
    }

    fn build_with(self, fit: impl Fn(Tool) -> Tool) -> Result<troupe_actors::Lead, SetupError> {
        let Self { agents, guardrails, mut definitions } = self;
        let (mut unseen, mut agents, mut kits) = (VecDeque::from(agents), Vec::new(), Vec::new());
        while let Some(mut agent) = unseen.pop_front() {
            unseen.extend(agent.known.drain(..));
            agents.push(agent);
        }
        add_merge(&mut agents)?;
        for mut agent in agents {
            agent.tools = agent.tools.into_iter().map(&fit).collect();
            agent.guardrails.splice(0..0, guardrails.iter().cloned());
            let (definition, kit) = split(agent)?;
            match definitions.agent(&definition.name) {
                // Two agents may each be given a copy of a third.
                Some(earlier) if *earlier == definition => {}
                Some(AgentDef { name, .. }) => {
                    return Err(at(
                        ["agents", name],
                        format!("duplicate_name: two different agents are named `{name}`; rename one"),
                    ));
                }
                None => {
                    definitions.agents.push(definition);
                    kits.push(kit);
                }
            }
        }
        check::definitions(&definitions)?;
        let with_patterns = |(kit, agent)| Arc::new(Kit { patterns: open_patterns(&definitions, agent), ..kit });
        let kits = kits.into_iter().zip(&definitions.agents).map(with_patterns).collect();
        Ok(troupe_actors::Lead { definitions: Arc::new(definitions.measured()), kits })
    }
}

/// The entries of `approve` and `deny` that bind `agent`, and mean no tool that is known before a set-up.
fn open_patterns(all: &Definitions, agent: &AgentDef) -> Vec<Text> {
    let known = |pattern: &Text| {
        all.agents.iter().flat_map(|agent| &agent.tools).any(|tool| tool.is_in(std::slice::from_ref(pattern)))
    };
    let patterns = agent.approve.iter().chain(&all.approve).chain(&all.deny);
    patterns.filter(|pattern| agent.sets_up && !known(pattern)).cloned().collect()
}

/// Parts an agent into what is logged and what is code.
fn split(
    Agent { mut definition, models, tools, guardrails, equipment, .. }: Agent,
) -> Result<(AgentDef, Kit), SetupError> {
    let name = definition.name.clone();
    let compile = |schema: &Value, key: &str, what: &str| {
        Schema::new(schema).map_err(|fault| {
            at(["agents", &name, key, what], format!("the schema of `{what}` is not a valid JSON Schema: {fault}"))
        })
    };
    let mut kit = Kit { guardrails, equipment, ..Kit::default() };
    for (name, model) in models {
        let chain: Vec<AnyModel> = std::iter::successors(Some(model), Model::fallback).take(CHAIN).collect();
        definition.models.push(ModelChoice { name, chain: chain.iter().map(Model::info).collect() });
        kit.models.push(chain);
    }
    definition.tools = tools.iter().map(Tool::definition).collect();
    for tool in tools {
        let schema = compile(&tool.spec().parameters.to_value(), "tools", &tool.spec().name)?;
        kit.tools.insert(tool.spec().name.clone(), (tool, schema));
    }
    let finish = definition.output.as_ref().map(|output| briefing::finish_parameters(output.to_value()));
    kit.finish = finish.map(|schema| compile(&schema, "output", "output")).transpose()?;
    definition.toolsets = kit.equipment.iter().flat_map(|equipment| equipment.toolsets()).collect();
    definition.guarded = !kit.guardrails.is_empty();
    definition.sets_up = !kit.equipment.is_empty();
    definition.hands_over = kit.equipment.iter().any(|equipment| equipment.hands_over());
    Ok((definition, kit))
}
