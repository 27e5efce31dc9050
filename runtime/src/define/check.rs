//! What makes a set of definitions valid.

use troupe_rules::{AgentDef, Definitions, OPERATOR, SPAWN_PREFIX, listed};

use crate::{Budget, SetupError, StartTools, TeamTool, Text, size};

type Checked = Result<(), SetupError>;

pub(crate) fn at<'a>(path: impl IntoIterator<Item = &'a str>, message: String) -> SetupError {
    SetupError { path: path.into_iter().map(Into::into).collect(), message }
}

pub(super) fn definitions(all: &Definitions) -> Checked {
    if let Some(limit) = all.limits.zero_limit() {
        return Err(at(["limits", limit], format!("the limit `{limit}` must be positive")));
    }
    for each in &all.agents {
        agent(all, each).map_err(|SetupError { path, message }| {
            let path = ["agents", &each.name].into_iter().chain(path.iter().map(String::as_str));
            at(path, format!("agent `{}`: {message}", each.name))
        })?;
    }
    budget(all, &all.agents[0], all.budget)?;
    tool_patterns("approve", &all.approve, &all.agents)?;
    tool_patterns("deny", &all.deny, &all.agents)
}

fn agent(all: &Definitions, agent: &AgentDef) -> Checked {
    if !size::is_name(&agent.name, size::AGENT_NAME_BYTES) {
        return Err(at([], format!("a name has 1 to {} letters, digits, `_` and `-`", size::AGENT_NAME_BYTES)));
    }
    if agent.name.eq_ignore_ascii_case(OPERATOR) {
        return Err(at([], format!("`{OPERATOR}` names whoever is outside the team; choose another name")));
    }
    if agent.instructions.len() + agent.description.len() > size::TEXT_BYTES {
        return Err(at(
            ["instructions"],
            format!("its instructions are above the limit of {} bytes", size::TEXT_BYTES),
        ));
    }
    let positive = [
        ("max_depth", agent.max_depth),
        ("max_instances", agent.max_instances),
        ("fan_out", agent.fan_out.as_ref().map(|fan_out| fan_out.max_parallel)),
        ("subagents", agent.subagents.map(|caps| caps.max_active.min(caps.max_retained))),
    ];
    if let Some((key, _)) = positive.iter().find(|(_, limit)| *limit == Some(0)) {
        return Err(at([*key], format!("the limits in `{key}` must be positive")));
    }
    children(all, agent)?;
    models(agent)?;
    tools(agent)?;
    budget(all, agent, agent.budget)?;
    tool_patterns("approve", &agent.approve, std::slice::from_ref(agent))
}

fn children(all: &Definitions, agent: &AgentDef) -> Checked {
    let key = if agent.fan_out.is_some() { "fan_out" } else { "starts" };
    if let Some(twice) = repeated(agent.starts.iter()) {
        return Err(at(["starts", twice], format!("`{twice}` is in `starts` twice; list it once")));
    }
    for name in agent.children() {
        let Some(child) = all.agent(name) else {
            let hint = hint(name, all.agents.iter().map(|agent| &*agent.name));
            return Err(at([key, name], format!("`{key}` names `{name}`, but no agent has that name; {hint}")));
        };
        if agent.fan_out.is_some() && child.fan_out.is_some() {
            return Err(at(
                [key, name],
                format!("workers get no team tools, so `{name}`, which fans out, can't be one"),
            ));
        }
    }
    let delegates = !agent.starts.is_empty() || agent.subagents.is_some();
    if agent.fan_out.is_some() && (delegates || !agent.tools.is_empty() || !agent.toolsets.is_empty()) {
        return Err(at(
            [key],
            "`plan` is the one tool of an agent that fans out; give its tools and `starts` to others".into(),
        ));
    }
    if agent.dynamic && (delegates || agent.fan_out.is_some()) {
        return Err(at(
            ["dynamic"],
            "a specialist starts no members; remove `dynamic`, or its `starts`, `subagents` and `fan_out`".into(),
        ));
    }
    Ok(())
}

fn models(agent: &AgentDef) -> Checked {
    if let Some(twice) = repeated(agent.models.iter().map(|choice| &choice.name)) {
        return Err(at(["models", twice], format!("`{twice}` is in `models` twice; list it once")));
    }
    match agent.models.len() {
        0 => return Err(at(["models"], "`models` is empty; list at least one".into())),
        2.. if !agent.dynamic => {
            return Err(at(
                ["models"],
                "only a starter chooses among `models`; set `dynamic`, or give it one model".into(),
            ));
        }
        _ => {}
    }
    match agent
        .models
        .iter()
        .flat_map(|choice| &choice.chain)
        .find(|model| model.max_output_tokens == 0 || model.context_tokens == Some(0))
    {
        Some(model) => {
            Err(at(["model"], format!("the window and the output cap of `{}` must be positive", model.name)))
        }
        None => Ok(()),
    }
}

fn tools(agent: &AgentDef) -> Checked {
    let names = || agent.tools.iter().map(|tool| &tool.spec.name);
    if let Some(twice) = repeated(names()) {
        return Err(at(["tools", twice], format!("duplicate_name: it has two tools named `{twice}`")));
    }
    for tool in &agent.tools {
        let name = &*tool.spec.name;
        let fault = if TeamTool::named(name).is_some() || spawn_tools(agent).any(|spawn| spawn == name) {
            format!("duplicate_name: `{name}` is the name of a team tool; rename yours")
        } else if !size::is_name(name, size::NAME_BYTES) {
            format!("the tool name `{name}` must be 1 to {} letters, digits, `_` and `-`", size::NAME_BYTES)
        } else if tool.spec.parameters.to_value()["type"] != "object" {
            format!(
                "the arguments of `{name}` must be an object: use a struct with named fields, or `type = \"object\"`"
            )
        } else {
            continue;
        };
        return Err(at(["tools", name], fault));
    }
    Ok(())
}

fn spawn_tools(agent: &AgentDef) -> impl Iterator<Item = String> {
    agent
        .starts
        .iter()
        .filter(|_| agent.start_tools == StartTools::PerAgent)
        .map(|name| format!("{SPAWN_PREFIX}{name}"))
}

fn budget(all: &Definitions, agent: &AgentDef, budget: Budget) -> Checked {
    all.budget_fault(agent, budget).map_or(Ok(()), |(part, why)| Err(at(["budget", part], why)))
}

/// A pattern that means no tool is a mistake that would leave the tool that was meant unguarded.
fn tool_patterns(key: &str, patterns: &[Text], agents: &[AgentDef]) -> Checked {
    let own = agents
        .iter()
        .flat_map(|agent| agent.tools.iter().map(|tool| tool.spec.name.to_string()).chain(spawn_tools(agent)));
    let mut names: Vec<String> = own.chain(TeamTool::ALL.iter().map(|tool| tool.name().into())).collect();
    // Denying a built-in tool that nobody has yet is a fair way to keep it so.
    names.extend(crate::tools::Workspace::TOOLS.iter().filter(|_| key == "deny").map(|name| (*name).into()));
    let toolsets: Vec<Text> = agents.iter().flat_map(|agent| agent.toolsets.iter().cloned()).collect();
    for pattern in patterns {
        let one = std::slice::from_ref(pattern);
        let found_later =
            listed(&toolsets, &pattern.replacen("__", ".", 1)) || toolsets.iter().any(|set| listed(one, set));
        if !found_later && !names.iter().any(|name| listed(one, name)) {
            let hint = hint(pattern, names.iter().map(String::as_str));
            return Err(at(
                [key, pattern],
                format!("`{key}` names `{pattern}`, but there is no such tool here; {hint}"),
            ));
        }
    }
    Ok(())
}

/// The first name that comes a second time.
pub(crate) fn repeated<'a, N: AsRef<str> + ?Sized + 'a>(names: impl Iterator<Item = &'a N>) -> Option<&'a str> {
    let mut seen = std::collections::HashSet::new();
    names.map(N::as_ref).find(|name| !seen.insert(*name))
}

/// The choice that `written` was probably meant to be, or else all of them.
pub(crate) fn hint<'a>(written: &str, choices: impl Iterator<Item = &'a str> + Clone) -> String {
    // Comparing two long texts takes quadratic time.
    let written = size::prefix(written, size::NAME_BYTES);
    let scored = choices.clone().map(|choice| (strsim::jaro_winkler(written, choice), choice));
    match scored.filter(|(score, _)| *score > 0.85).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, nearest)) => format!("did you mean `{nearest}`?"),
        None => format!("choose from {}", choices.collect::<Vec<_>>().join(", ")),
    }
}
