//! Follows a team's feed as it works, then forks the team from a cursor and lets the copy go on.
//!
//! The models are scripts, so `cargo run --example events` needs no key. `OpenAi::from_env()?` can replace each.

use std::pin::pin;

use anyhow::Context;
use futures_util::TryStreamExt;
use troupe::{Agent, Event, Item, Reply, Runtime, json, testing::Scripted};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let researcher = Agent::new("researcher", &Scripted::new([Reply::say("Down by a fifth.")]));
    let runtime = Runtime::builder().lead(Agent::new("lead", &lead_script()).starts([researcher])).in_memory()?;
    let team = runtime.team("lead", "prices").await?;
    team.submit("How are battery prices?").await??;

    // Following goes on until the team closes, so this stops by itself at the end of the run.
    let mut feed = pin!(team.follow(None));
    while let Some(Item { cursor, member, event, .. }) = feed.try_next().await? {
        match event {
            Event::MemberStarted { .. } => println!("{cursor} {member} started"),
            Event::ToolEnded { tool, ending, .. } => println!("{cursor} {member} called {tool}: {ending}"),
            Event::Replied { usage, .. } => println!("{cursor} {member} replied, for {} tokens", usage.tokens()),
            Event::RunEnded { .. } => break,
            _ => {}
        }
    }

    // The copy keeps all that was done up to the researcher's last step, so only the lead's last turn is made again.
    let researched =
        team.log("researcher-1").await?.into_iter().rfind(|item| matches!(item.event, Event::Replied { .. }));
    let fork = team.fork("prices-again", Some(researched.context("the researcher never replied")?.cursor)).await?;
    let outcome = fork.resume().await?;
    println!("the fork is {}: {}", outcome.status, outcome.text());
    Ok(())
}

fn lead_script() -> Scripted {
    Scripted::new([
        Reply::call("start", json!({ "agent": "researcher", "task": "Find battery prices." }))
            .and_call("wait", json!({ "members": ["researcher-1"] })),
        Reply::say("They fell."),
    ])
}
