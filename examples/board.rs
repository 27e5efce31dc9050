//! A builder and a verifier share a task board. The verifier's task is blocked until the builder's is done.
//!
//! The models are scripts, so `cargo run --example board` needs no key. `OpenAi::from_env()?` can replace each.

use futures_util::TryStreamExt;
use troupe::{Agent, Event, Lead, Message, Reply, Runtime, json, testing::Scripted};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let builder = Agent::new("builder", &builder_script())
        .instructions("Claim your task, do it, mark it done, and tell the verifier in a post.");
    let verifier = Agent::new("verifier", &verifier_script())
        .instructions("Claim your task and check the work. If it is blocked, stop: a post will wake you.");
    let lead = Agent::new("lead", &lead_script())
        .instructions("Put a build and its check on the board, and start a member for each.")
        .starts([builder, verifier]);

    let runtime = Runtime::builder().lead(Lead::new(lead).board()).in_memory()?;
    let team = runtime.team("lead", "release").await?;
    let outcome = team.run("Add a CSV export.").await?;

    for item in team.events(None).try_collect::<Vec<_>>().await? {
        match item.event {
            Event::TaskCreated { id, subject, .. } => println!("{}: task {id} is \"{subject}\"", item.member),
            Event::TaskUpdated { id, status } => println!("{}: task {id} is {status}", item.member),
            Event::Posted { text } => println!("{}: {text}", item.member),
            _ => {}
        }
    }
    println!("{}: {}", outcome.status, outcome.text());
    Ok(())
}

fn lead_script() -> Scripted {
    Scripted::new([
        Reply::call("task_create", json!({ "subject": "Build the export", "description": "As CSV." }))
            .and_call("task_create", json!({ "subject": "Check it", "description": "Open one.", "blocked_by": [1] }))
            .and_call("start", json!({ "agent": "verifier", "task": "Take task 2." }))
            .and_call("start", json!({ "agent": "builder", "task": "Take task 1." }))
            .and_call("wait", json!({ "members": ["builder-1"] })),
        Reply::call("wait", json!({ "members": ["verifier-1"] })),
        Reply::say("The export is built and checked."),
    ])
}

fn builder_script() -> Scripted {
    Scripted::new([
        Reply::call("task_claim", json!({ "id": 1 })),
        Reply::call("task_update", json!({ "id": 1, "status": "done" }))
            .and_call("post", json!({ "text": "@verifier-1 the export is ready." })),
        Reply::say("Built."),
    ])
}

fn verifier_script() -> Scripted {
    Scripted::with(|request| match request.messages().last() {
        Some(Message::User(_)) => Reply::call("task_claim", json!({ "id": 2 })),
        Some(result) if result.text().contains("task_blocked") => Reply::say("I am waiting for the build."),
        Some(result) if result.text().contains(r#""claimed""#) => {
            Reply::call("task_update", json!({ "id": 2, "status": "done" }))
        }
        _ => Reply::say("Checked."),
    })
}
