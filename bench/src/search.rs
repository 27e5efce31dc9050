//! The `search` tool, called by a model.

use std::path::Path;

use anyhow::ensure;
use troupe::{Agent, Lead, Reply, RunStatus, Runtime, Value, json, testing::Scripted, tools::Workspace};

/// Searches `tree` once, and gives the count of matching lines that the tool reports.
pub(crate) async fn run(tree: &Path, pattern: String) -> anyhow::Result<Value> {
    let model = Scripted::with(move |request| match request.messages() {
        [_, .., result] => Reply::say(result.text()),
        _ => Reply::say("").and_call("search", json!({ "pattern": pattern })),
    });
    let agent = Agent::new("lead", &model).tool(Workspace::open(tree)?.search());
    let runtime = Runtime::builder().lead(Lead::new(agent)).in_memory()?;
    let outcome = runtime.team("lead", "search").await?.run("Go.").await?;
    ensure!(outcome.status == RunStatus::Completed, "the run is {}: {:?}", outcome.status, outcome.error);
    Ok(json!({ "lines": matching_lines(outcome.text()) }))
}

/// A result states its total only when it does not show every row, each of which is `path:line:text`.
fn matching_lines(result: &str) -> usize {
    let is_row = |line: &&str| line.split(':').nth(1).is_some_and(|number| number.parse::<u64>().is_ok());
    let stated = result.lines().filter(|line| !is_row(line)).find_map(|note| {
        note.split_once(" matching line")?.0.rsplit(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    });
    stated.unwrap_or_else(|| result.lines().filter(is_row).count())
}
