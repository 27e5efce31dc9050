//! Turns a team file's tables into a lead and its agents.

use super::{
    models::{self, Models},
    tables::{AgentTable, FanOutTable, Set, Team},
    tools::Tools,
};
use crate::{
    Agent, AnyModel, FanOut, Lead, SetupError,
    define::{at, hint},
};

/// The checked lead of `team`.
pub(super) fn lead<'a>(team: &'a Team, models: &mut Models<'a>, tools: &mut Tools<'_>) -> Result<Lead, SetupError> {
    let (name, table) = lead_table(team)?;
    let others = || team.agents.iter().filter(|(other, _)| *other != name);
    let mut first = agent(name, table, models, tools)?;
    if table.starts.is_none() && table.fan_out.is_none() {
        first = first.starts(others().map(|(name, _)| name.as_str()));
    }
    let rest: Result<Vec<_>, _> = others().map(|(name, table)| agent(name, table, models, tools)).collect();
    let lead = Lead::new(first)
        .agents(rest?)
        .limits((&team.limits).into())
        .budget((&team.budget).into())
        .approve(strs(&team.approve))
        .deny(strs(&team.deny));
    let lead = if team.board { lead.board() } else { lead };
    lead.check().map_err(|fault| to_tool_table(team, fault))?;
    Ok(lead)
}

fn lead_table(team: &Team) -> Result<(&String, &AgentTable), SetupError> {
    let names = team.agents.keys().map(String::as_str);
    let Some(first) = team.agents.first_key_value() else {
        return Err(at(["agents"], "there are no agents; add an [agents.lead] table with `instructions`".into()));
    };
    match &team.lead {
        Some(name) => team.agents.get_key_value(name).ok_or_else(|| {
            at(["lead"], format!("`lead` names `{name}`, but no agent has that name; {}", hint(name, names)))
        }),
        None if team.agents.len() == 1 => Ok(first),
        None => team.agents.get_key_value("lead").ok_or_else(|| {
            at([], format!("no agent leads; add a line like `lead = \"{}\"` at the top of the file", first.0))
        }),
    }
}

fn agent<'a>(
    name: &str,
    table: &'a AgentTable,
    models: &mut Models<'a>,
    tools: &mut Tools<'_>,
) -> Result<Agent, SetupError> {
    let agent = tools
        .equip(Agent::new(name, &models::stand_in()), table)?
        .models(choices(name, table, models)?)
        .description(table.description.as_str())
        .instructions(table.instructions.as_str())
        .starts(strs(table.starts.as_deref().unwrap_or_default()))
        .approve(strs(&table.approve))
        .budget((&table.budget).into())
        .start_tools(table.start_tools)
        .set(table.max_depth, Agent::max_depth)
        .set(table.max_instances, Agent::max_instances)
        .set(table.team_tools.clone(), Agent::team_tools)
        .set(table.subagents, Agent::subagents)
        .set(table.fan_out.as_ref().map(fan_out), Agent::fan_out)
        .set(table.output.clone().map(Into::into), Agent::output_schema);
    let agent = tools.servers.equip(agent, &table.tools);
    Ok(if table.dynamic { agent.dynamic() } else { agent })
}

fn choices<'a>(
    agent: &str,
    table: &'a AgentTable,
    models: &mut Models<'a>,
) -> Result<Vec<(&'a str, AnyModel)>, SetupError> {
    let (key, names) = match (&table.model, &table.models) {
        (model, None) => ("model", vec![model.as_deref().unwrap_or(models::DEFAULT)]),
        (None, Some(names)) => ("models", strs(names).collect()),
        (Some(_), Some(_)) => {
            let message = "both `model` and `models` are set; remove `model`, and put it first in `models`";
            return Err(at(["agents", agent, "model"], message.into()));
        }
    };
    names.into_iter().map(|name| Ok((name, models.get(&["agents", agent, key], name)?))).collect()
}

fn fan_out(table: &FanOutTable) -> FanOut {
    FanOut::new(table.worker.as_str()).on_failure(table.on_failure).set(table.max_parallel, FanOut::max_parallel)
}

/// A command tool's fault is found in an agent that lists it, but is mended in the tool's own table.
fn to_tool_table(team: &Team, mut fault: SetupError) -> SetupError {
    if matches!(&fault.path[..], [_, _, key, tool] if key == "tools" && team.tools.contains_key(tool)) {
        fault.path.drain(..2);
    }
    fault
}

fn strs(names: &[String]) -> impl Iterator<Item = &str> {
    names.iter().map(String::as_str)
}
