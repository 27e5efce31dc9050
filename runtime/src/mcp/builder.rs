//! A server's settings, and what makes them valid.

use std::{ffi::OsString, fmt, path::PathBuf, time::Duration};

use super::{McpServer, http, secrets::Setting, stdio};
use crate::{SetupError, Text, define::at, size};

/// The longest name of a server, which leaves half of a tool's name to the tool.
const NAME_BYTES: usize = 32;

/// Makes an [`McpServer`].
#[derive(Clone)]
#[must_use]
pub struct McpBuilder {
    pub(super) name: String,
    pub(super) address: Address,
    pub(super) dir: Option<PathBuf>,
    pub(super) env: Vec<(String, Setting)>,
    pub(super) headers: Vec<(String, Setting)>,
    pub(super) repeatable: Vec<Text>,
    pub(super) timeout: Option<Duration>,
    pub(super) start_timeout: Duration,
}

#[derive(Clone)]
pub(super) enum Address {
    Command(Vec<OsString>),
    Url(String),
}

impl McpBuilder {
    pub(super) fn new(name: &str, address: Address) -> Self {
        let (dir, env, headers, repeatable, timeout) = Default::default();
        let start_timeout = Duration::from_secs(60);
        Self { name: name.into(), address, dir, env, headers, repeatable, timeout, start_timeout }
    }

    /// Sets the folder that a command runs in, and that a relative program starts at. The default is the current one.
    pub fn dir(self, dir: impl Into<PathBuf>) -> Self {
        let dir = PathBuf::from(".").join(dir.into());
        Self { dir: Some(std::path::absolute(&dir).unwrap_or(dir)), ..self }
    }

    /// Gives a command a variable, beside the few that are inherited, such as `PATH` and `HOME`.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), Setting::Given(value.into())));
        self
    }

    /// Gives a command a variable whose value is the secret in this process's `variable`.
    pub fn env_from(mut self, name: impl Into<String>, variable: impl Into<String>) -> Self {
        self.env.push((name.into(), Setting::From(variable.into())));
        self
    }

    /// Adds a header to each request to a URL.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), Setting::Given(value.into())));
        self
    }

    /// Adds a header whose value is the secret in this process's `variable`.
    pub fn header_from(mut self, name: impl Into<String>, variable: impl Into<String>) -> Self {
        self.headers.push((name.into(), Setting::From(variable.into())));
        self
    }

    /// Sends the secret in this process's `variable` as a bearer token.
    pub fn token_env(mut self, variable: impl Into<String>) -> Self {
        self.headers.push(("authorization".into(), Setting::Bearer(variable.into())));
        self
    }

    /// Marks tools, by the server's names for them, as safe to run again after a crash. A name may end in `*`.
    pub fn repeatable(mut self, tools: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        self.repeatable.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Sets how long one call may take. The default is that of any [`Tool`](crate::Tool).
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Sets how long the server has to start and list its tools. The default is 60 seconds.
    pub fn start_timeout(self, start_timeout: Duration) -> Self {
        Self { start_timeout, ..self }
    }

    /// Checks the settings. It starts nothing, connects to nothing and reads no variable.
    pub fn build(self) -> Result<McpServer, SetupError> {
        self.check().map_err(|(key, fault)| at(["mcp", &self.name, key], format!("{self}: {fault}")))?;
        Ok(McpServer::new(self))
    }

    /// Gives the team file's key that is at fault, and the fault.
    fn check(&self) -> Result<(), (&'static str, String)> {
        // Otherwise `a` with the tool `_b`, and `a_` with the tool `b`, would give a model the same name.
        if !size::is_name(&self.name, NAME_BYTES) || self.name.contains("__") || self.name.ends_with('_') {
            return Err(("", format!("a name has 1 to {NAME_BYTES} letters, digits and `-`, with single `_` between")));
        }
        for (key, limit) in [("timeout", self.timeout), ("start_timeout", Some(self.start_timeout))] {
            if limit.is_some_and(|limit| limit.is_zero()) {
                return Err((key, format!("`{key}` must be positive")));
            }
        }
        self.env.iter().try_for_each(|(_, value)| value.check().map_err(|fault| ("env_from", fault)))?;
        self.headers.iter().try_for_each(|(_, value)| value.check().map_err(|fault| (value.header_key(), fault)))?;
        match (&self.address, self.headers.first()) {
            (Address::Command(_), Some((_, value))) => {
                Err((value.header_key(), "only a `url` takes headers or a token; use `env` or `env_from`".into()))
            }
            (Address::Command(command), None) => stdio::check(command, &self.env),
            (Address::Url(_), _) if self.dir.is_some() || !self.env.is_empty() => {
                Err(("url", "only a `command` takes `dir`, `env` or `env_from`; use `headers` or `token_env`".into()))
            }
            (Address::Url(url), _) => http::check(url, &self.headers),
        }
    }
}

/// How messages name the server.
impl fmt::Display for McpBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MCP server `{}`", self.name)
    }
}

/// Any other setting may hold a secret.
impl fmt::Debug for McpBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpBuilder").field("name", &self.name).finish_non_exhaustive()
    }
}
