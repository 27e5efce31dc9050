//! The tools that an agent takes from a server, and their names.
//!
//! A tool has three: the server's own (`status`), its id in lists (`git.status`), and a model's (`git__status`).

use std::slice;

use futures_util::future::BoxFuture;
use serde_json::Value;
use troupe_rules::{ToolDef, listed};
use xxhash_rust::xxh3::xxh3_64;

use super::{McpServer, connection::Connection};
use crate::{Context, Equipment, Equipped, Text, Tool, ToolError, define::hint, size};

/// The most bytes in a list of the names that could have been meant.
const HINT_BYTES: usize = 2000;

/// Some of a server's tools, as [`Equipment`] for an agent.
#[derive(Clone, Debug)]
#[must_use]
pub struct McpTools {
    pub(super) server: McpServer,
    /// Patterns of the server's own names.
    pub(super) chosen: Vec<Text>,
}

impl McpTools {
    fn name(&self) -> &str {
        &self.server.settings.name
    }

    fn id(&self, own: &str) -> String {
        format!("{}.{own}", self.name())
    }

    fn make(&self, own: &str, description: &str, parameters: Value) -> Tool {
        let (server, name, settings) = (self.server.clone(), own.to_owned(), &self.server.settings);
        let mut tool = Tool::with_schema(&alias(self.name(), own), description, parameters, move |_, arguments| {
            let (server, name) = (server.clone(), name.clone());
            async move { server.call(name, &arguments).await }
        });
        if let Some(timeout) = settings.timeout {
            tool = tool.timeout(timeout);
        }
        if listed(&settings.repeatable, own) { tool.repeatable() } else { tool }
    }

    /// Fails unless `pattern`, of ids or of a model's names, means one of the server's tools.
    fn require(&self, connection: &Connection, pattern: &Text, list: &str) -> Result<(), ToolError> {
        let (one, names) = (slice::from_ref(pattern), connection.tools.iter().map(|tool| &*tool.name));
        if names.clone().any(|own| listed(one, &self.id(own)) || listed(one, &alias(self.name(), own))) {
            return Ok(());
        }
        let hint = match pattern[self.name().len()..].trim_start_matches(['.', '_']) {
            _ if connection.tools.is_empty() => "it has none".into(),
            written => hint(written, names),
        };
        let (server, hint) = (&self.server.settings, size::prefix(&hint, HINT_BYTES));
        Err(format!("{list} names `{pattern}`, but the {server} has no such tool; {hint}").into())
    }
}

impl Equipment for McpTools {
    fn set_up(&self, _: Context) -> BoxFuture<'_, Result<Equipped, ToolError>> {
        Box::pin(async {
            let (_, connection) = self.server.connect().await?;
            for (list, patterns) in [("`tools`", &self.chosen), ("`repeatable`", &self.server.settings.repeatable)] {
                patterns.iter().try_for_each(|own| self.require(&connection, &self.id(own).into(), list))?;
            }
            let chosen = connection.tools.iter().filter(|tool| listed(&self.chosen, &tool.name));
            let tools = chosen.map(|tool| {
                let description = connection.secrets.hide(tool.description.as_deref().unwrap_or_default().into());
                let made = self.make(&tool.name, &description, (*tool.input_schema).clone().into());
                ToolDef { id: Some(self.id(&tool.name).into()), ..made.definition() }
            });
            Ok(Equipped { tools: tools.collect(), ..Equipped::default() })
        })
    }

    fn check_patterns<'a>(&'a self, patterns: &'a [Text]) -> BoxFuture<'a, Result<(), ToolError>> {
        Box::pin(async move {
            let (_, connection) = self.server.connect().await?;
            let stems = [format!("{}.", self.name()), format!("{}__", self.name())];
            let mut ours = patterns.iter().filter(|pattern| stems.iter().any(|stem| pattern.starts_with(stem)));
            ours.try_for_each(|pattern| self.require(&connection, pattern, "`approve` or `deny`"))
        })
    }

    fn tool(&self, found: &ToolDef) -> Option<Tool> {
        let own = found.id.as_ref()?.strip_prefix(self.name())?.strip_prefix('.')?;
        listed(&self.chosen, own).then(|| self.make(own, &found.spec.description, found.spec.parameters.to_value()))
    }

    fn toolsets(&self) -> Vec<Text> {
        self.chosen.iter().map(|own| self.id(own).into()).collect()
    }

    fn shut_down(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.server.stop())
    }
}

/// A name that every provider takes. It depends on no other tool, so it is the same whatever else a server lists.
fn alias(server: &str, own: &str) -> String {
    let plain = format!("{server}__{own}");
    if size::is_name(&plain, size::NAME_BYTES) {
        return plain;
    }
    let readable = plain.replace(|char: char| !char.is_ascii_alphanumeric() && char != '-', "_");
    let mark = format!("_{:08x}", xxh3_64(own.as_bytes()) >> 32);
    format!("{}{mark}", size::prefix(&readable, size::NAME_BYTES - mark.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_providers_refuse_get_aliases_that_they_take_and_that_differ() {
        let (long, longer) = ("x".repeat(127), "x".repeat(128));
        let aliases = ["a_b", "a.b", "a/b", "aéb", &long, &longer].map(|own| alias("git", own));

        assert_eq!(aliases[0], "git__a_b");
        assert!(aliases.iter().all(|alias| size::is_name(alias, size::NAME_BYTES)), "{aliases:?}");
        assert_eq!(crate::define::repeated(aliases.iter()), None);
    }
}
