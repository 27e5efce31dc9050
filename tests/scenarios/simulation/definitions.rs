//! Random teams.

use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use troupe_rules::{
    AgentDef, Budget, Definitions, FanOut, Limits, ModelChoice, ModelInfo, OnFailure, Price, StartTools, SubAgents,
    Talk, ToolDef, ToolSpec,
};

pub(super) const AGENTS: [&str; 5] = ["lead", "a", "b", "c", "d"];
pub(super) const TOOLS: [&str; 3] = ["read", "write", "deploy"];

pub(super) fn one_in(random: &mut Rng, count: u32) -> bool {
    random.u32(..count) == 0
}

pub(super) fn tool(name: &str) -> ToolDef {
    let spec =
        ToolSpec { name: name.into(), description: "A tool.".into(), parameters: json!({ "type": "object" }).into() };
    ToolDef { id: None, spec, repeatable: name == "read", needs_approval: false }
}

pub(super) fn budget(random: &mut Rng) -> Budget {
    match random.u8(..4) {
        0 => Budget::new().turns(random.u64(1..60)),
        1 => Budget::new().tokens(random.u64(3000..150_000)),
        2 => Budget::new().usd(random.f64() * 0.3 + 0.005),
        _ => Budget::new().time(Duration::from_secs(random.u64(1..600))),
    }
}

fn model(random: &mut Rng, name: &str) -> ModelInfo {
    let mut model = ModelInfo::new(name);
    model.context_tokens = random.choice([None, Some(6000), Some(12_000), Some(128_000)]).unwrap();
    model.max_output_tokens = random.u64(50..1500);
    model.price = Some(Price::per_million(random.f64() * 3.0, random.f64() * 15.0).cached_input(random.f64() * 2.0));
    model.retries = random.u32(..3);
    model
}

fn agent(random: &mut Rng, name: &str) -> AgentDef {
    let mut agent =
        AgentDef { name: name.into(), instructions: "Work.".repeat(random.usize(..40)).into(), ..AgentDef::default() };
    let chain = (0..random.u8(1..3)).map(|place| model(random, &format!("{name}-model-{place}"))).collect();
    agent.models = vec![ModelChoice { name: "default".into(), chain }];
    agent.budget = if one_in(random, 4) { budget(random) } else { Budget::new() };
    agent.output = one_in(random, 6).then(|| json!({ "type": "integer" }).into());
    (agent.guarded, agent.sets_up) = (one_in(random, 6), one_in(random, 6));
    agent.hands_over = agent.sets_up && random.bool();
    // The last agent is the fan-outs' worker, so it never fans out itself.
    if name != "d" && one_in(random, 7) {
        let on_failure = if random.bool() { OnFailure::Fail } else { OnFailure::Continue };
        agent.fan_out = Some(FanOut { worker: "d".into(), max_parallel: random.u32(1..4), on_failure });
        return agent;
    }
    agent.tools = TOOLS.iter().filter(|_| !one_in(random, 4)).map(|name| tool(name)).collect();
    agent.approve = ["deploy", "start", "ask"]
        .iter()
        .zip([2, 12, 20])
        .filter(|(_, odds)| one_in(random, *odds))
        .map(|(name, _)| (*name).into())
        .collect();
    agent.dynamic = name != "lead" && one_in(random, 6);
    if !agent.dynamic {
        agent.starts =
            AGENTS[1..].iter().filter(|_| name == "lead" || random.bool()).map(|name| (*name).into()).collect();
        agent.start_tools = if one_in(random, 6) { StartTools::PerAgent } else { StartTools::Single };
        agent.subagents = one_in(random, 4).then(|| SubAgents { max_active: random.u32(1..3), max_retained: 3 });
        agent.max_depth = one_in(random, 8).then(|| random.u32(1..3));
        agent.max_instances = one_in(random, 8).then(|| random.u32(1..5));
    }
    agent
}

pub(super) fn team(random: &mut Rng) -> Definitions {
    let mut limits = Limits::new()
        .max_depth(random.u32(1..5))
        .max_instances(random.u32(2..20))
        .max_concurrent(random.u32(1..6))
        .mailbox(random.u32(1..5))
        .max_crashes(random.u32(1..4))
        .ask_timeout(Duration::from_secs(random.u64(1..300)))
        .talk(if one_in(random, 5) { Talk::Tree } else { Talk::Team });
    limits.max_active = one_in(random, 4).then(|| random.u32(1..5));
    limits.wait_timeout_ms = one_in(random, 6).then(|| Duration::from_secs(60).into());
    let agents = AGENTS.iter().map(|name| agent(random, name)).collect();
    let deny = one_in(random, 8).then(|| "write".into()).into_iter().collect();
    Definitions { agents, limits, budget: budget(random), board: random.bool(), deny, ..Definitions::default() }
        .measured()
}

/// One of the edits that people make between a crash and a resume.
pub(super) fn edited(random: &mut Rng, mut team: Definitions) -> Definitions {
    let place = random.usize(..team.agents.len());
    match random.u8(..5) {
        0 => team.budget = budget(random),
        1 => team.limits = team.limits.max_concurrent(random.u32(1..6)).max_depth(random.u32(1..4)),
        2 if place > 0 => {
            let gone = team.agents.remove(place).name;
            for agent in &mut team.agents {
                agent.starts.retain(|name| *name != gone);
                agent.fan_out.take_if(|fan_out| fan_out.worker == gone);
            }
        }
        _ => {
            let mut fresh = agent(random, &team.agents[place].name);
            fresh.starts.retain(|name| team.agent(name).is_some());
            fresh.fan_out.take_if(|fan_out| team.agent(&fan_out.worker).is_none());
            team.agents[place] = fresh;
        }
    }
    team.measured()
}

/// The same team with budgets that nothing reaches.
pub(super) fn unbounded(mut team: Definitions) -> Definitions {
    team.agents.iter_mut().for_each(|agent| agent.budget = Budget::new());
    team
}
