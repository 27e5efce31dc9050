//! `[mcp.NAME]`: a team file's MCP servers, and the tools that its agents take from them.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Deserialize;

use super::{
    source::place,
    tables::{Set, Team},
    tools::programs,
};
use crate::{
    Agent, SetupError,
    define::at,
    mcp::{McpBuilder, McpServer},
    openai::duration,
};

/// `[mcp.NAME]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct McpTable {
    command: Option<Vec<String>>,
    dir: Option<PathBuf>,
    env: BTreeMap<String, String>,
    env_from: BTreeMap<String, String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    headers_from: BTreeMap<String, String>,
    token_env: Option<String>,
    repeatable: Vec<String>,
    #[serde(deserialize_with = "duration")]
    timeout: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    start_timeout: Option<Duration>,
}

/// One server for each table, which all the agents share.
pub(super) struct Servers(BTreeMap<String, McpServer>);

impl Servers {
    /// Starts none of them. Their programs are added to `protected`.
    pub(super) fn new(team: &Team, dir: &Path, protected: &mut Vec<PathBuf>) -> Result<Self, SetupError> {
        let mut servers = BTreeMap::new();
        for (name, table) in &team.mcp {
            let dir = place(dir, table.dir.as_deref().unwrap_or(Path::new("")));
            table.check_secrets(name, team)?;
            servers.insert(name.clone(), table.builder(name, &dir)?.build()?);
            protected.extend(programs(["mcp", name], table.command.as_deref().unwrap_or_default(), &table.env, &dir)?);
        }
        Ok(Self(servers))
    }

    /// Gives `agent` those of `tools` that are a server's.
    pub(super) fn equip(&self, agent: Agent, tools: &[String]) -> Agent {
        self.0.iter().fold(agent, |agent, (name, server)| {
            let chosen: Vec<_> = tools.iter().filter_map(|id| id.strip_prefix(name)?.strip_prefix('.')).collect();
            if chosen.is_empty() { agent } else { agent.equipment(server.tools(chosen)) }
        })
    }
}

impl McpTable {
    fn builder(&self, name: &str, dir: &Path) -> Result<McpBuilder, SetupError> {
        let mut builder = match (&self.command, &self.url) {
            (Some(command), None) => McpServer::command(name, command).dir(dir),
            (None, Some(url)) => McpServer::url(name, url).set(self.dir.as_ref(), McpBuilder::dir),
            _ => return Err(at(["mcp", name], format!("MCP server `{name}`: give either `command` or `url`"))),
        };
        builder = self.env.iter().fold(builder, |builder, (name, value)| builder.env(name, value));
        builder = self.env_from.iter().fold(builder, |builder, (name, from)| builder.env_from(name, from));
        builder = self.headers.iter().fold(builder, |builder, (name, value)| builder.header(name, value));
        builder = self.headers_from.iter().fold(builder, |builder, (name, from)| builder.header_from(name, from));
        Ok(builder
            .repeatable(self.repeatable.iter().map(String::as_str))
            .set(self.token_env.as_ref(), McpBuilder::token_env)
            .set(self.timeout, McpBuilder::timeout)
            .set(self.start_timeout, McpBuilder::start_timeout))
    }

    fn check_secrets(&self, name: &str, team: &Team) -> Result<(), SetupError> {
        let tokens = team.access.iter().map(|entry| (&*entry.token_env, "a token of `[[access]]`"));
        let mut keys = team.key_variables().map(|key| (key, "a model's key")).chain(tokens);
        let given = || self.env_from.values().chain(self.headers_from.values()).chain(&self.token_env);
        keys.find(|(key, _)| given().any(|variable| variable == key)).map_or(Ok(()), |(key, what)| {
            let message = format!("MCP server `{name}`: {key} holds {what}; give it a variable of its own");
            Err(at(["mcp", name], message))
        })
    }
}
