//! Giving `merge` to the agents whose members have worktrees.

use std::collections::HashMap;

use super::check::at;
use crate::{
    Agent, SetupError,
    tools::{Workspace, merge_tool},
};

/// Adds the tool to each of `agents` that may start one with worktrees.
pub(super) fn add_merge(agents: &mut [Agent]) -> Result<(), SetupError> {
    let mut with_worktrees = HashMap::new();
    for agent in agents.iter() {
        if let Some(workspace) = agent.workspace.as_ref().filter(|workspace| workspace.has_worktrees()) {
            with_worktrees.insert(agent.definition.name.clone(), workspace.clone());
        }
    }
    for agent in agents {
        let children = || agent.definition.starts.iter().filter_map(|name| Some((name, with_worktrees.get(name)?)));
        let Some((_, first)) = children().next() else { continue };
        let own = agent.workspace.as_ref().map_or(first.dir(), Workspace::dir);
        if let Some((child, _)) = children().find(|(_, workspace)| workspace.dir() != own) {
            let (name, fix) = (agent.name(), "give them one workspace");
            let message =
                format!("`{name}` can't merge the worktrees of `{child}`, which are of another folder; {fix}");
            return Err(at(["agents", child, "workspace"], message));
        }
        agent.tools.push(merge_tool(first));
    }
    Ok(())
}
