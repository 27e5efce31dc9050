//! A lead defines a helper as it works, and gives it one of its own two tools.
//!
//! The model is a script, so `cargo run --example sub_agents` needs no key. `OpenAi::from_env()?` can replace it.

use troupe::{Agent, Message, Reply, Runtime, SubAgents, json, testing::Scripted, tools::Workspace};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let files = Workspace::open(".")?;
    let lead = Agent::new("lead", &script())
        .instructions("Hand side jobs to sub-agents, each with only the tools that it needs.")
        .tools([files.list_files(), files.read_file()])
        .subagents(SubAgents::default());

    let runtime = Runtime::builder().lead(lead).in_memory()?;
    let outcome = runtime.team("lead", "survey").await?.run("Which TOML files are here?").await?;
    println!("{}: {}", outcome.status, outcome.text());
    Ok(())
}

/// A sub-agent uses its parent's model, so one script plays both.
fn script() -> Scripted {
    Scripted::with(|request| match (request.member(), request.messages().last()) {
        ("lead", Some(Message::User(_))) => Reply::call(
            "create_sub_agent",
            json!({
                "agent_id": "scout",
                "system_prompt": "You list files.",
                "context": "List the TOML files at the top of the folder.",
                "tools": ["list_files"],
                "execution": "sync",
            }),
        ),
        ("scout", Some(Message::User(_))) => Reply::call("list_files", json!({ "glob": "/*.toml" })),
        // Each passes on the result that it got: the scout its listing, and the lead the scout's report.
        (_, result) => Reply::say(result.map_or("", Message::text)),
    })
}
