//! Rust code, not a lead's model, starts members, waits for typed reports and asks a follow-up.
//!
//! The model is a script, so `cargo run --example from_code` needs no key. `OpenAi::from_env()?` can replace it.

use anyhow::Context;
use troupe::{Agent, JsonSchema, Reply, Runtime, Start, WaitMode, json, schemars, testing::Scripted};

#[derive(serde::Deserialize, JsonSchema)]
struct Review {
    faults: u32,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let model = script();
    let reviewer = Agent::new("reviewer", &model).instructions("Review one file.").output::<Review>();
    let lead = Agent::new("lead", &model).instructions("Note each report.").starts([reviewer]);

    let runtime = Runtime::builder().lead(lead).in_memory()?;
    let team = runtime.tenant("acme").principal("ci").team("lead", "change-118").await?;

    // With a key, a retried call starts no second member. The first `?` is for errors, and the second for refusals.
    let mut reviewers = Vec::new();
    for file in ["parser.rs", "lexer.rs"] {
        reviewers.push(team.with_key(file).start(Start::new("reviewer", format!("Review {file}."))).await??.name);
    }

    for report in team.wait(reviewers.clone(), WaitMode::All, None).await??.finished {
        let review: Review = report.output.context("the reviewer gave no review")?.parse()?;
        println!("{} found {} faults", report.name, review.faults);
    }
    let answer = team.ask(&reviewers[0], "Which is the worst?", None).await??;
    println!("{}: {}", answer.member, answer.text.context("the reviewer did not answer")?);

    team.close().await??;
    team.outcome(None).await?;
    Ok(())
}

fn script() -> Scripted {
    Scripted::with(|request| match (request.agent(), request.replies()) {
        ("reviewer", 0) => Reply::call("finish", json!({ "faults": 2 })),
        ("reviewer", _) => Reply::say("An index that can be out of range."),
        _ => Reply::say("Noted."),
    })
}
