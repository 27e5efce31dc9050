//! Tools that run a program.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use bstr::ByteSlice;
use serde_json::{Value, json};
use troupe_actors::{Context, Tool, ToolError};
use troupe_rules::size::{self, RESULT_BYTES};

use super::{
    ToolSetupError,
    page::with_notes,
    process::{self, Output, TAIL_BYTES},
};

/// Builds a tool that runs a program, with no shell.
///
/// The program gets the call's arguments as one line of JSON on stdin. Its stdout is the result, and a non-zero exit
/// is an error with the end of its stderr. Its process group is killed when the call ends, however it ends.
///
/// ```
/// # fn main() -> Result<(), troupe::tools::ToolSetupError> {
/// let deploy = troupe::tools::CommandTool::new("deploy", "Deploy a target.", ["./deploy.sh", "--quiet"])
///     .parameters(serde_json::json!({ "properties": { "target": { "type": "string" } }, "required": ["target"] }))
///     .env("REGION", "eu-west-1")
///     .build()?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct CommandTool {
    name: String,
    description: String,
    command: Vec<OsString>,
    parameters: Value,
    env: Vec<(String, OsString)>,
    dir: Option<PathBuf>,
    repeatable: bool,
    timeout: Option<Duration>,
}

impl CommandTool {
    /// `command` is a program and its arguments. A program whose name has no slash is looked for in `PATH`.
    pub fn new(name: &str, description: &str, command: impl IntoIterator<Item: Into<OsString>>) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            command: command.into_iter().map(Into::into).collect(),
            parameters: json!({}),
            env: Vec::new(),
            dir: None,
            repeatable: false,
            timeout: None,
        }
    }

    /// Sets the JSON Schema of the arguments. The default names none.
    pub fn parameters(self, parameters: Value) -> Self {
        Self { parameters, ..self }
    }

    /// Sets a variable, beside `TROUPE_IDEMPOTENCY_KEY` and the few that are inherited, such as `PATH` and `HOME`.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sets the folder that the program runs in, and that a relative program starts at. The default is the current one.
    pub fn dir(self, dir: impl Into<PathBuf>) -> Self {
        let dir = Path::new(".").join(dir.into());
        Self { dir: Some(std::path::absolute(&dir).unwrap_or(dir)), ..self }
    }

    /// Marks it safe to run again after a crash, which it then does under the same idempotency key.
    pub fn repeatable(self) -> Self {
        Self { repeatable: true, ..self }
    }

    /// Sets how long one call may take. The default is that of any [`Tool`].
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// The program's file, to [`protect`](super::Workspace::protect) it. `None` if it is looked for in `PATH`.
    pub fn program(&self) -> Option<PathBuf> {
        let program = self.command.first().filter(|program| program.as_encoded_bytes().contains(&b'/'))?;
        Some(self.dir.as_deref().unwrap_or(Path::new(".")).join(program))
    }

    /// Makes the tool. The program need not exist until the tool is called.
    pub fn build(self) -> Result<Tool, ToolSetupError> {
        if self.command.first().is_none_or(|program| program.is_empty()) {
            return Err(ToolSetupError::EmptyCommand { tool: self.name });
        }
        if let Some((name, _)) = self.env.iter().find(|(name, _)| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(ToolSetupError::Variable { name: name.clone(), tool: self.name });
        }
        let this = Arc::new(self);
        let mut tool = Tool::with_schema(&this.name, &this.description, this.parameters.clone(), {
            let this = this.clone();
            move |context, arguments| {
                let this = this.clone();
                async move { this.call(&context, &arguments).await }
            }
        });
        if let Some(timeout) = this.timeout {
            tool = tool.timeout(timeout);
        }
        Ok(if this.repeatable { tool.repeatable() } else { tool })
    }

    async fn call(&self, context: &Context, arguments: &str) -> Result<String, ToolError> {
        let program = self.program().unwrap_or_else(|| self.command[0].clone().into());
        let mut command = process::command(&program);
        command.args(&self.command[1..]).envs(self.env.iter().map(|(name, value)| (name, value)));
        command.env("TROUPE_IDEMPOTENCY_KEY", context.idempotency_key());
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        // JSON has raw line ends only between values, where a space means the same.
        let input = arguments.replace(['\r', '\n'], " ") + "\n";
        let output = process::run(command, input.as_bytes()).await.map_err(|error| match &self.dir {
            Some(dir) if !dir.is_dir() => format!("can't run {program:?}: its folder {dir:?} does not exist"),
            _ => format!("can't run {program:?}: {error}"),
        })?;
        result(output)
    }
}

/// The values of variables may be secrets, so they are left out.
impl std::fmt::Debug for CommandTool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CommandTool").field("name", &self.name).field("command", &self.command).finish_non_exhaustive()
    }
}

fn result(Output { status, stdout, stderr }: Output) -> Result<String, ToolError> {
    let Some(status) = status else {
        let (limit, start) = (RESULT_BYTES >> 20, stdout[..TAIL_BYTES].to_str_lossy());
        return Err(format!("the command was stopped for writing more than {limit} MiB. It began:\n{start}").into());
    };
    if !status.success() {
        // Test runners and linters often explain themselves on stdout alone.
        let said = if stderr.trim_ascii().is_empty() { stdout } else { stderr };
        let end = said[said.len().saturating_sub(TAIL_BYTES)..].to_str_lossy();
        return Err(format!("the command failed ({status})\n{end}").trim_end().into());
    }
    let text = String::from_utf8(stdout).unwrap_or_else(|error| error.as_bytes().to_str_lossy().into_owned());
    if text.len() <= RESULT_BYTES {
        return Ok(text);
    }
    // Only replacing bytes that are not UTF-8 can have made it this long.
    let start = size::prefix(&text, RESULT_BYTES - 100).to_owned();
    Ok(with_notes(start, &["The output is not UTF-8, and its end is left out.".to_owned()]))
}
