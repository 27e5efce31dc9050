//! What takes the place of `[mcp.NAME]` without the cargo feature `mcp`.

use std::path::{Path, PathBuf};

use super::tables::Team;
use crate::{Agent, SetupError, define::at};

pub(super) type McpTable = serde::de::IgnoredAny;

pub(super) struct Servers;

impl Servers {
    pub(super) fn new(team: &Team, _: &Path, _: &mut Vec<PathBuf>) -> Result<Self, SetupError> {
        if team.mcp.is_empty() {
            return Ok(Self);
        }
        Err(at(["mcp"], "this program was built without MCP; turn on the feature `mcp` of the `troupe` crate".into()))
    }

    pub(super) fn equip(&self, agent: Agent, _: &[String]) -> Agent {
        agent
    }
}
