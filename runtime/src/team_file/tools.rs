//! The tools that a team file's agents list, and the workspaces that they work in.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use super::{
    mcp::Servers,
    source::{Source, place},
    tables::{AgentTable, Set, Team, ToolTable},
};
use crate::{
    Agent, SetupError, TeamTool, Tool,
    define::{at, hint},
    tools::{CommandTool, Shell, ToolSetupError, Workspace, Worktrees},
};

/// Programs whose real program is the script that they are given. A version may follow the name.
const INTERPRETERS: &[&str] = &["sh", "bash", "dash", "zsh", "python", "node", "deno", "bun", "ruby", "perl", "php"];

pub(super) struct Tools<'a> {
    team: &'a Team,
    dir: &'a Path,
    commands: BTreeMap<&'a str, Tool>,
    pub(super) servers: Servers,
    shell: Shell,
    protected: Vec<PathBuf>,
    /// The team's workspace. With none, the tools are only checked, and never called.
    shared: Option<Workspace>,
    /// One for each folder, so that its writes share their locks.
    workspaces: HashMap<PathBuf, Workspace>,
}

impl<'a> Tools<'a> {
    pub(super) fn new(team: &'a Team, source: &'a Source, workspace: Option<Workspace>) -> Result<Self, SetupError> {
        let dir = source.dir();
        let mut protected: Vec<_> = team.protect.iter().map(|path| place(dir, path)).chain([source.path()]).collect();
        let mut commands = BTreeMap::new();
        for (name, table) in &team.tools {
            let dir = place(dir, &table.dir);
            commands.insert(name.as_str(), command(name, table, &dir)?);
            protected.extend(programs(["tools", name], &table.command, &table.env, &dir)?);
        }
        let shell = team.shell.settings(dir)?;
        let servers = Servers::new(team, dir, &mut protected)?;
        let mut tools =
            Self { team, dir, commands, servers, shell, protected, shared: None, workspaces: HashMap::new() };
        tools.shared = workspace.map(|workspace| tools.with_rules(workspace)).transpose()?;
        Ok(tools)
    }

    /// Gives an agent its workspace or worktrees, and its tools.
    pub(super) fn equip(&mut self, agent: Agent, table: &AgentTable) -> Result<Agent, SetupError> {
        let workspace = match (&table.workspace, &self.shared) {
            (_, None) => Workspace::unchecked(self.dir.into()),
            (None, Some(shared)) => shared.clone(),
            (Some(own), _) => self.with_rules(open(&place(self.dir, own), ["agents", agent.name(), "workspace"])?)?,
        };
        if !table.worktree {
            let tools = self.of(agent.name(), table, &workspace)?;
            return Ok(agent.works_in(workspace).tools(tools));
        }
        let dir = self.team.worktrees.as_ref().map(|dir| place(self.dir, dir));
        let worktrees = Worktrees::new(&workspace).set(dir, Worktrees::dir);
        let tools = self.of(agent.name(), table, worktrees.workspace())?;
        Ok(agent.worktrees(&worktrees).tools(tools))
    }

    /// The tools that an agent lists, apart from those of MCP servers.
    fn of(&self, agent: &str, table: &AgentTable, workspace: &Workspace) -> Result<Vec<Tool>, SetupError> {
        let find = |name: &String| {
            let built_in =
                || if name == "shell" { Some(workspace.shell(self.shell.clone())) } else { workspace.tool(name) };
            self.commands.get(name.as_str()).cloned().or_else(built_in).ok_or_else(|| self.unknown(agent, name))
        };
        let is_mcp = |name: &str| name.split_once('.').is_some_and(|(server, _)| self.team.mcp.contains_key(server));
        table.tools.iter().filter(|name| !is_mcp(name)).map(find).collect()
    }

    fn with_rules(&mut self, opened: Workspace) -> Result<Workspace, SetupError> {
        if let Some(known) = self.workspaces.get(opened.dir()) {
            return Ok(known.clone());
        }
        let mut workspace = self.protected.iter().fold(opened, Workspace::protect);
        for glob in &self.team.allow {
            workspace = workspace.allow(glob).map_err(|error| at(["allow", glob], error.to_string()))?;
        }
        self.workspaces.insert(workspace.dir().into(), workspace.clone());
        Ok(workspace)
    }

    fn unknown(&self, agent: &str, name: &str) -> SetupError {
        let message = if TeamTool::named(name).is_some() {
            format!("`{name}` is a team tool, which an agent gets without listing it; remove it from `tools`")
        } else if self.team.mcp.contains_key(name) {
            format!("`{name}` is an MCP server; write `{name}.*` for all its tools")
        } else if let Some((server, _)) = name.split_once('.') {
            format!("`{name}` names an MCP server's tool, but there is no [mcp.{server}] table; add one")
        } else if name == "merge" {
            "an agent gets `merge` when it starts one with `worktree = true`; remove it from `tools`".into()
        } else {
            let known = Workspace::TOOLS.iter().chain(self.commands.keys()).copied();
            format!("`{name}` is not built in, and there is no [tools.{name}] table; {}", hint(name, known))
        };
        at(["agents", agent, "tools", name], message)
    }
}

/// Opens the workspace that the key at `path` names.
pub(super) fn open<'a>(dir: &Path, path: impl IntoIterator<Item = &'a str>) -> Result<Workspace, SetupError> {
    Workspace::open(dir).map_err(|error| at(path, error.to_string()))
}

fn command(name: &str, table: &ToolTable, dir: &Path) -> Result<Tool, SetupError> {
    if Workspace::TOOLS.contains(&name) {
        return Err(at(["tools", name], format!("duplicate_name: `{name}` is a built-in tool; rename yours")));
    }
    if table.timeout.is_some_and(|timeout| timeout.is_zero()) {
        return Err(at(["tools", name, "timeout"], "`timeout` must be positive".into()));
    }
    let tool = CommandTool::new(name, &table.description, &table.command)
        .parameters(table.parameters.clone().into())
        .dir(dir)
        .set(table.timeout, CommandTool::timeout)
        .set(table.repeatable.then_some(()), |tool, ()| tool.repeatable());
    table.env.iter().fold(tool, |tool, (name, value)| tool.env(name, value)).build().map_err(|error| {
        let key = if matches!(error, ToolSetupError::Variable { .. }) { "env" } else { "command" };
        at(["tools", name, key], error.to_string())
    })
}

/// The files that could be a command's program, and the script if that program is an interpreter.
///
/// A program may be installed later, so one that is missing is refused only if it was written for a shell.
pub(super) fn programs(
    [kind, name]: [&str; 2],
    command: &[String],
    env: &BTreeMap<String, String>,
    dir: &Path,
) -> Result<Vec<PathBuf>, SetupError> {
    let Some((program, arguments)) = command.split_first() else { return Ok(Vec::new()) };
    let mut files = if program.contains('/') {
        vec![dir.join(program)]
    } else {
        // `PATH` often has a folder inside the workspace, such as `.venv/bin`.
        let path = env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH")).unwrap_or_default();
        std::env::split_paths(&path).map(|folder| dir.join(folder).join(program)).collect()
    };
    if (program.starts_with('~') || program.contains(' ')) && !files.iter().any(|file| file.exists()) {
        let fix = "write its path with no `~`, and each argument apart, like [\"git\", \"status\"]";
        return Err(at(
            [kind, name, "command"],
            format!("there is no such program, and no shell reads `command`; {fix}"),
        ));
    }
    let name = program.rsplit('/').next().unwrap_or(program);
    if INTERPRETERS.contains(&name.trim_end_matches(|char: char| char.is_ascii_digit() || char == '.')) {
        files.extend(arguments.iter().map(|argument| dir.join(argument)).find(|file| file.is_file()));
    }
    Ok(files)
}
